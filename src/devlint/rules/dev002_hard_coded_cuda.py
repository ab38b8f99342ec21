from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix
from devlint.facts import CudaLiteral, CudaMove, DeviceType, Elsewhere, FixedDevice
from devlint.rules.base import Rule, failures
from devlint.rules.fixes import cuda, moves

_ELSEWHERE = {"cpu": "on the CPU", "gpu": "on another GPU", "both": "on the CPU or on another GPU"}
_CALLEES = {"method": "`.cuda()`", "cast": "A CUDA tensor type"}


class HardCodedCuda(Rule):
    """A tensor or model is sent to CUDA by name.

    `.cuda()`, `torch.cuda.FloatTensor` and `"cuda"` mean the current GPU, which is `cuda:0` unless
    it was changed. So does `x.device.type`, which drops the index. The code then fails without a
    GPU, on Apple silicon, and when the model is on a second GPU:

        AssertionError: Torch not compiled with CUDA enabled
        RuntimeError: Expected all tensors to be on the same device

    A `"cuda"` literal is reported only where there is a tensor or a model to follow. A script
    that moves its model and its data under the same test isn't reported, and neither is
    `.cuda(index)` with a variable, an override of `cuda()`, or a free function that first asks
    `torch.cuda.is_available()`.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1)).cuda()
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1)).to(x.device)
    ```

    ### Fix

    Uses `.to(...)` with the device of what the value meets, or with the script's device variable.
    The fix is unsafe when the device is a guess, and when it adds that variable to a script.
    """

    reads = (CudaMove, CudaLiteral, DeviceType)

    def visit_Call(self, node: cst.Call) -> None:
        self.visit_SimpleString(node)
        for fact in self.facts(node, CudaMove):
            callee = _CALLEES.get(fact.form) or self.quote(node.func, "This call")
            message = f"{callee} hard-codes the device"
            if fact.form == "following":
                message = "`.cuda(...)` raises when the tensor that it follows is on the CPU"
            elif fact.meetings:
                message += f" of a value that meets {self.met(fact.meetings)}"
            self.report(
                node,
                "error" if fact.meetings else "warning",
                message,
                "needs a GPU" if fact.form == "following" else "always the current GPU",
                failures(fact.meetings, _ELSEWHERE[fact.fails_on]),
                cuda.fix(self.editor, node, fact),
                "use `.to(...)` with a device that is passed in, or read from a tensor",
            )

    def visit_SimpleString(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, CudaLiteral):
            subject = f'`"{fact.name}"` hard-codes the device'
            if fact.is_omitted:
                subject = f"Without `{fact.name}`, this call uses CUDA"
            self._report_device(node, fact, subject, moves.best(self.editor, fact), fact.fails_on)

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for fact in self.facts(node, DeviceType):
            subject = f"{self.quote(node, '`device.type`')} drops the index of the GPU"
            direct = self.editor.fix("remove `.type`", [(node, cuda.DropAttribute())])
            fix = direct if fact.is_direct else moves.best(self.editor, fact)
            self._report_device(node, fact, subject, fix, "gpu")

    def _report_device(
        self,
        node: cst.CSTNode,
        fact: FixedDevice,
        subject: str,
        fix: Fix | None,
        fails_on: Elsewhere,
    ) -> None:
        self.report(
            node,
            "error" if fact.meetings else "warning",
            subject + self.meets(fact.meetings, " for a value that meets"),
            "always the current GPU",
            failures(fact.meetings, _ELSEWHERE[fails_on])
            + [(use, "used here") for use in fact.uses],
            fix,
            "use a device that is passed in, or read from a tensor",
        )
