from __future__ import annotations

import libcst as cst

from devlint.facts import CudaCall, CudaTest, LateCast, Site
from devlint.rules.base import Rule
from devlint.rules.fixes import cuda_calls, porting, statements

_OTHERS = "it runs on other accelerators too"
_SITES = {
    "alias": "This alias of a tensor type knows only CUDA and the CPU",
    "choice": "This choice of device knows only CUDA and the CPU",
    "default": "The device is CUDA by default",
    "type test": "Only a tensor on CUDA has this type",
}
_SITE_ADVICE = {
    "type test": "compare the tensor's `dtype` instead",
    "alias": "pass a dtype and a device around instead",
    "default type": "use `torch.set_default_device`, and give each `torch.Tensor(...)` a device",
}
_CALLS = {
    "command": "call it only if `torch.cuda.is_available()`",
    "capture": "pass `capturable=True` only on CUDA",
    "precision": "give it the device's type, or keep tensors in float32 on other devices",
    **dict.fromkeys(("weights", "checkpoint"), "pass `map_location`"),
    "number": "pass a device, which may be the CPU",
    "query": 'call it only if `device.type == "cuda"`',
    "stream": "keep streams and events to CUDA, and give other devices a path without them",
    "kernel": "give other devices a version in plain PyTorch",
    "backend": 'use the `"gloo"` backend where there is no CUDA, or run one process',
    "replicas": "pass `device_ids=None` where there is no CUDA",
    "count": "take the count as at least 1",
    "package": "make tensors with a dtype and a device instead",
}
_SUBJECTS = {
    "backend": "The NCCL backend",
    "replicas": "DDP with `device_ids`",
    "count": "Dividing by the number of GPUs",
    "package": "`torch.cuda`",
    **dict.fromkeys(("weights", "checkpoint"), "Loading weights that were saved on CUDA"),
    "number": "A GPU's number as `device`",
    "capture": "An optimizer with `capturable=True`",
}
_TESTS = {
    "required": "This test stops the program where there is no CUDA",
    "moves": "This test keeps the move from running on other accelerators",
    "flag": "This test keeps the moves under its flag from running on other accelerators",
    "fallback": "This choice takes the CPU on a machine with any accelerator but CUDA",
    "unused": "Nothing reads the answer of this test for CUDA",
}


class CudaOnlyCode(Rule):
    """Code works on CUDA, and perhaps on the CPU, but shuts out other accelerators.

    This rule is opt-in, and serves to [port a project](porting.md). It reports:

    - `.cuda()` and the like behind a test, or after `set_device(rank)`;
    - a choice between CUDA and the CPU alone, a default of `"cuda"`, and aliases of tensor types;
    - tests for CUDA that stop the program or decide whether tensors move;
    - calls into `torch.cuda`, apart from those that are harmless without it, such as seeding;
    - `torch.load` of weights without `map_location`, unless DEV014 is selected and reports it;
    - `capturable=True`, and data that is cast to float32 only after its move;
    - NCCL, CUDA extensions and streams, which have to be ported by hand.

    ### Wrong

    ```python
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def predict(model, x):
        if torch.cuda.is_available():
            x = x.cuda()
        return model.to(device)(x)
    ```

    ### Right

    ```python
    device = torch.device(
        "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    )

    def predict(model, x):
        x = x.to(device)
        return model.to(device)(x)
    ```

    ### Fix

    The same as DEV002's for a site. A command runs on CUDA alone, and autocast to bfloat16 on any
    device. Each is unsafe, because a Mac that used its CPU will use MPS.
    """  # noqa: E501  The example is what the fix writes.

    def visit_any(self, node: cst.CSTNode) -> None:
        for site in self.verdicts(node, Site):
            message = _SITES.get(
                site.form, "This puts a value on CUDA, but on no other accelerator"
            )
            fix = porting.fix(self.editor, site, self.unhidden_sites, _OTHERS)
            advice = _SITE_ADVICE.get(site.form, "use one `device` that may be any accelerator")
            uses = [(use, "used here") for use in site.uses]
            self.report(node, site, message, "CUDA only", uses, fix, advice)
        for call in self.verdicts(node, CudaCall):
            subject = self.quote(getattr(node, "func", None), "This call")
            verb = "works only on" if call.topic == "precision" else "needs"
            message = f"{_SUBJECTS.get(call.topic, subject)} {verb} CUDA"
            fix = cuda_calls.call_fix(self.editor, node, call)
            self.report(
                node,
                call,
                message,
                "CUDA only",
                (),
                fix,
                _CALLS[call.topic],
            )
        for late in self.verdicts(node, LateCast):
            message = "This is cast only after its move, which raises on MPS if it is float64"
            fix = porting.cast_first(self.editor, node, late.cast, "the cast then runs on the CPU")
            self.report(node, late, message, "may be float64", (), fix)
        for test in self.verdicts(node, CudaTest):
            if test.role == "unused" and statements.is_needed(
                self.editor, statements.around(self.editor, node)
            ):
                continue
            fix = cuda_calls.test_fix(self.editor, node, test)
            advice = "port what it guards, and then test for any accelerator"
            self.report(
                node,
                test,
                _TESTS[test.role],
                "CUDA only",
                (),
                fix,
                advice,
            )
