from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import CudaCall, DeviceType, EarlyChoice, IgnoredSwitch, Site, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import cuda, cuda_calls, porting, repairs

# `x.cuda()` and `x.xpu()`
MOVE = m.Call(func=m.Attribute(attr=m.SaveMatchedNode(m.Name("cuda") | m.Name("xpu"), "method")))
# `"cuda"`
NAME = m.SimpleString() | m.ConcatenatedString()
# `f"cuda:{rank}"`, `"cuda:%d" % rank`, and the `0` of `x.to(0)`
COMPUTED_NAME = (
    m.FormattedString()
    | m.BinaryOperation()
    | m.Integer()
    | m.Call(func=m.Attribute(m.SimpleString(), m.Name("format")))
)
# `x.device.type`
DEVICE_TYPE = m.Attribute(attr=m.Name("type"))

_ELSEWHERE = {"cpu": "on the CPU", "multi-gpu": "on another GPU"}
_ADVICE = "use a device that is passed in, or read from a tensor"


def _elsewhere(verdict: Verdict) -> str:
    return " or ".join(text for each, text in _ELSEWHERE.items() if each in verdict.rating.fails_on)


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

    A call that raises without CUDA, such as `torch.cuda.synchronize()`, is reported where the CPU
    is a target, and so is a question about the GPU that a file asks as it is imported. In a ported
    project, so is a [switch](porting.md#switches) that `get_device` doesn't obey.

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
    unless it is random. The result of the model's own layer follows an input, or loses its move.
    An `is_cuda` test that has become pointless is removed, which is unsafe too. A command in
    `torch.cuda` gets DEV101's fix.
    """

    def visit_any(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, Site):
            self.report(
                node,
                verdict,
                self._message(node, verdict),
                "needs a GPU" if verdict.form == "following" else "always the same kind of device",
                raising(verdict.failures, _elsewhere(verdict))
                + [(use, "used here") for use in verdict.uses],
                porting.fix(self.editor, verdict, self.unhidden_sites),
                _ADVICE,
            )
        for call in self.verdicts(node, CudaCall):
            message = f"{self.quote(getattr(node, 'func', None), 'This call')} raises without CUDA"
            fix, advice = cuda_calls.call_fix(self.editor, node, call), "call it only on CUDA"
            self.report(node, call, message, "raises on the CPU", (), fix, advice)
        for switch in self.verdicts(node, IgnoredSwitch):
            message = f"The project's choice of device ignores `{switch.path}`"
            fix = porting.switch_fix(self.editor, node, switch)
            self.report(node, switch, message, "set here", (), fix, "pass it to `set_device`")
        for early in self.verdicts(node, EarlyChoice):
            message = "This chooses the device on import, before the user's switch is read"
            fix, advice = repairs.best(self.editor, early), "call it where the device is used"
            self.report(node, early, message, "ignores the switch", (), fix, advice)

    def _message(self, node: cst.CSTNode, site: Site) -> str:
        for_value = self.meets(site, " for a value that meets")
        if site.form == "omitted":  # The parameter's default is CUDA.
            return f"Without `{site.name}`, this call uses CUDA{for_value}"
        if m.matches(node, COMPUTED_NAME):
            return f"{self.quote(node, 'This')} hard-codes the device{for_value}"
        if m.matches(node, NAME):
            return f'`"{site.name}"` hard-codes the device{for_value}'
        subject = "A CUDA tensor type"  # As in `x.type(torch.cuda.FloatTensor)`, or an alias.
        if move := m.extract(node, MOVE):
            if site.form == "following":
                return "`.cuda(...)` raises when the tensor that it follows is on the CPU"
            subject = f"`.{cst.ensure_type(move['method'], cst.Name).value}()`"
        elif isinstance(node, cst.Call) and site.form == "constructor":
            subject = self.quote(node.func, subject)
        return f"{subject} hard-codes the device{self.meets(site, ' of a value that meets')}"

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for verdict in self.verdicts(node, DeviceType) if m.matches(node, DEVICE_TYPE) else ():
            subject = f"{self.quote(node, '`device.type`')} drops the index of the GPU"
            change = (node, cuda.DropAttribute())
            fix = verdict.direct and self.editor.fix(
                "remove `.type`", [change], verdict.direct.doubt
            )
            self.report(
                node,
                verdict,
                subject + self.meets(verdict, " for a value that meets"),
                "always the current GPU",
                raising(verdict.failures, _elsewhere(verdict))
                + [(use, "used here") for use in verdict.uses],
                fix or repairs.best(self.editor, verdict),
                _ADVICE,
            )
