from __future__ import annotations

import libcst as cst

from devlint.facts import CpuTensor
from devlint.rules.base import Rule, certainty, failures
from devlint.rules.fixes import moves

_LABEL = "created on the CPU"
_ESCAPES = {
    "returned": "returned here",
    "stored": "stored here",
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

    reads = (CpuTensor,)

    def visit_Call(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, CpuTensor):
            subject, fix = self._subject(node, fact), moves.best(self.editor, fact)
            trace = [(fact.source, "created on the CPU here"), *failures(fact.meetings[:1])]
            if fact.meetings:
                message = f"{subject} that meets {self.met(fact.meetings)}"
                trace += [(call, "returned to here") for call in fact.returned_to[:2]]
                trace += failures(fact.meetings[1:])
                advice = "create it on the device of the tensor that it meets"
                self.report(node, certainty(fact), message, _LABEL, trace, fix, advice)
            else:
                is_buffer = fact.fills and fact.escapes[0][0] == "returned"
                ending = "the model is" if fact.in_model else "its caller's tensors are"
                message = f"{subject}, wherever {ending}"
                message = f"{subject} that is filled and returned" if is_buffer else message
                trace += [(at, "filled from a value that may be on a GPU") for at in fact.fills[:1]]
                trace += [(at, _ESCAPES[how]) for how, at in fact.escapes]
                advice = "create it on the device of the input"
                self.report(node, "warning", message, _LABEL, trace, fix, advice)

    visit_Name = visit_Attribute = visit_Subscript = visit_Call

    def _subject(self, node: cst.CSTNode, fact: CpuTensor) -> str:
        if not isinstance(node, cst.Call):
            return f"{self.quote(node, 'This')} is a CPU tensor"
        callee = self.quote(node.func, "This call")
        if fact.omitted:
            return f"Without `{fact.omitted}`, {callee} makes a CPU tensor"
        if fact.factory == "type":
            return f"{callee} with a CPU tensor type gives a CPU tensor"
        return f"{callee} {'returns' if fact.source else 'creates'} a CPU tensor"
