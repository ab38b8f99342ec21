from __future__ import annotations

import libcst as cst

from devlint.facts import DeviceType, FailingSite
from devlint.rules.base import Rule, failures
from devlint.rules.fixes import cuda, moves, porting

_ELSEWHERE = {"cpu": "on the CPU", "gpu": "on another GPU", "both": "on the CPU or on another GPU"}
_ADVICE = "use a device that is passed in, or read from a tensor"


class HardCodedCuda(Rule):
    """A tensor or model is sent to CUDA by name.

    `.cuda()`, `torch.cuda.FloatTensor` and `"cuda"` mean the current GPU, which is `cuda:0` unless
    it was changed. So does `x.device.type`, which drops the index. The code then fails without a
    GPU, on Apple silicon, and when the model is on a second GPU:

        AssertionError: Torch not compiled with CUDA enabled
        RuntimeError: Expected all tensors to be on the same device

    Every such site is reported, with or without an index, and so are aliases of CUDA's tensor
    types and a hard-coded `"mps"` or `"xpu"`. A site that a test or `set_device(rank)` keeps from
    failing belongs to DEV101. That test doesn't exempt a tensor that has to be on the same GPU as
    a model's input. Overrides of `cuda()`, a `try` with a fallback, skipped tests and device names
    in tests are left alone.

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
            return x + torch.ones(x.size(1), device=x.device)
    ```

    ### Fix

    Follows the value that it meets, and is [safe](accuracy.md#fixes) if it always meets it in the
    same function. Otherwise it is unsafe, and uses a device that the project has, or the model's
    own, or adds one: see [Porting](porting.md). A new tensor is made on its device in one step,
    unless it is random. An `is_cuda` test that has become pointless is removed, which is unsafe
    too.
    """

    reads = (FailingSite, DeviceType)

    def visit_any(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, FailingSite):
            self.report(
                node,
                "error" if fact.meetings else "warning",
                self._message(node, fact),
                "needs a GPU" if fact.form == "following" else "always the same kind of device",
                failures(fact.meetings, _ELSEWHERE[fact.fails_on])
                + [(use, "used here") for use in fact.uses],
                porting.fix(self.editor, fact, self.unhidden(FailingSite)),
                _ADVICE,
                porting.sharers(fact),
            )

    def _message(self, node: cst.CSTNode, fact: FailingSite) -> str:
        if fact.form == "following":
            return "`.cuda(...)` raises when the tensor that it follows is on the CPU"
        if fact.form == "omitted":
            subject = f"Without `{fact.name}`, this call uses CUDA"
            return subject + self.meets(fact.meetings, " for a value that meets")
        if fact.form in ("literal", "variable", "choice"):
            is_spelled = not (fact.name.endswith(":") or isinstance(node, cst.Integer))
            name = f'`"{fact.name}"`' if is_spelled else self.quote(node, "This")
            return f"{name} hard-codes the device" + self.meets(
                fact.meetings, " for a value that meets"
            )
        subject = "A CUDA tensor type"
        if isinstance(node, cst.Call) and fact.form == "constructor":
            subject = self.quote(node.func, subject)
        elif (
            isinstance(node, cst.Call)
            and isinstance(node.func, cst.Attribute)
            and fact.form == "method"
        ):
            subject = f"`.{node.func.attr.value}()`"
        return f"{subject} hard-codes the device" + self.meets(
            fact.meetings, " of a value that meets"
        )

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for fact in self.facts(node, DeviceType):
            subject = f"{self.quote(node, '`device.type`')} drops the index of the GPU"
            change = (node, cuda.DropAttribute())
            fix = fact.direct and self.editor.fix("remove `.type`", [change], fact.direct.doubt)
            self.report(
                node,
                "error" if fact.meetings else "warning",
                subject + self.meets(fact.meetings, " for a value that meets"),
                "always the current GPU",
                failures(fact.meetings, _ELSEWHERE["gpu"])
                + [(use, "used here") for use in fact.uses],
                fix or moves.best(self.editor, fact),
                _ADVICE,
            )
