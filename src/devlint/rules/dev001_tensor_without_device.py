from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import CpuTensor
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs

# `torch.zeros(4)`. The analysis says if the callee is a factory, under whatever alias.
_DEVICE = m.Arg(~m.Name("None"), keyword=m.Name("device"))
NO_DEVICE = m.Call(args=[m.ZeroOrMore(~_DEVICE)])
# `x.type(torch.LongTensor)`
CPU_TYPE = m.Call(func=m.Attribute(attr=m.Name("type")), args=[m.AtLeastN(n=1)])
# `constants.MEAN`, which another file has made, and `dataset[0]`.
CPU_VALUE = m.Name() | m.Attribute() | m.Subscript()

_LABEL = "created on the CPU"
_ESCAPES = {
    "returned": "returned here",
    "stored": "stored here",
    "put away": "kept here",
    "passed": "passed on here",
    "combined": "combined here with a value that may be on a GPU",
}


class TensorWithoutDevice(Rule):
    """A tensor is created on the CPU and used with tensors that may be on a GPU.

    `torch.zeros`, `torch.arange`, `torch.tensor`, `torch.from_numpy` and the other factories
    create their result on the CPU, wherever the model is. So do `read_image`, `ToTensor`,
    `torchaudio.load` and safetensors' `load_file`. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    It is an error in any function when the tensor is traced to an operation that raises. In model
    code it is a warning when the tensor is returned, stored or passed on without being moved.
    So is a buffer that is filled from the device and then returned, in model code or in a function
    that is declared to return a tensor. A helper's result is a warning too if it takes its dtype
    from an argument but not its device, if it is returned beside such an argument, or if the helper
    ignores its own `device` argument.

    Legal uses aren't reported: 0-dim arithmetic, indexing a GPU tensor, or moving it first. Nor
    are placeholders that give way before use, lengths and indices that are computed on the host,
    or [code that is shown to be for the CPU](accuracy.md#what-counts-as-evidence).

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1))
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1), device=x.device)
    ```

    ### Fix

    Passes `device=`. Random factories get `.to(...)`, which keeps their seeded values, and so do
    calls that take no device. If the tensor is also needed on the CPU, or only a move at the
    failing operation is [safe](accuracy.md#fixes), it is moved where it is used.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, CpuTensor):
            callee = self.quote(node.func, "This call")
            if verdict.omitted:
                subject = f"Without `{verdict.omitted}`, {callee} makes a CPU tensor"
            elif m.matches(node, CPU_TYPE):
                subject = f"{callee} with a CPU tensor type gives a CPU tensor"
            elif m.matches(node, NO_DEVICE) and not verdict.source:
                subject = f"{callee} creates a CPU tensor"
            else:  # A function in another file makes it, or the device is the CPU.
                subject = f"{callee} returns a CPU tensor"
            self._report(node, verdict, subject)

    def visit_any(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, CpuTensor) if m.matches(node, CPU_VALUE) else ():
            self._report(node, verdict, f"{self.quote(node, 'This')} is a CPU tensor")

    def _report(self, node: cst.CSTNode, verdict: CpuTensor, subject: str) -> None:
        trace = [(verdict.source, "created on the CPU here"), *raising(verdict.failures[:1])]
        if verdict.failures:
            message = f"{subject} that meets {self.met(verdict)}"
            trace += [(call, "returned to here") for call in verdict.returned_to[:2]]
            trace += raising(verdict.failures[1:])
            advice = "create it on the device of the tensor that it meets"
        else:
            ending = "the model is" if verdict.in_model else "its caller's tensors are"
            message = f"{subject}, wherever {ending}"
            if verdict.fills and verdict.escapes[0][0] == "returned":
                message = f"{subject} that is filled and returned"
            trace += [(at, "filled from a value that may be on a GPU") for at in verdict.fills[:1]]
            trace += [(at, _ESCAPES[how]) for how, at in verdict.escapes]
            advice = "create it on the device of the input"
        self.report(
            node, verdict, message, _LABEL, trace, repairs.best(self.editor, verdict), advice
        )
