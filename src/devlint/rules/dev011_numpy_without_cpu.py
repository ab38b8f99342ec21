from __future__ import annotations

import libcst as cst

from devlint.facts import CpuOnly
from devlint.knowledge import operations
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs

_OF_TORCH = operations.CPU_ONLY | operations.RNG_SETTERS


class NumpyWithoutCpu(Rule):
    """A tensor that may be on a GPU is converted to a NumPy array.

    `.numpy()` does that explicitly. NumPy, pandas, SciPy, scikit-learn and Matplotlib do it to
    their arguments, and to each tensor in a list. So does `tensor * array`. On a GPU:

        TypeError: can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the
        tensor to host memory first.

    `np.split`, `np.swapaxes` and the few others that give a tensor back aren't reported. `apply_`,
    `map_` and `torch.set_rng_state` are, as they too take only a CPU tensor.

    It is an error for a model's inputs, weights and outputs, and for tensors that the code has
    moved. It is a warning where the code only suggests a GPU: for a function's own argument that
    is detached first, and for the result of something that is named like a model. Fields and
    nested entries of an argument, such as `batch["meta"]["id"]`, count only if Lightning or the
    code has moved them. A conversion in a helper counts only if the call settles the tests that
    lead to it, and one in a unit test only if the test moves something.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x.detach().numpy().sum()
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x.detach().cpu().numpy().sum()
    ```

    ### Fix

    Adds `.cpu()`, which does nothing to a CPU tensor. That is safe before a tensor's `.numpy()`. It
    is unsafe in a library's function, which may accept a GPU tensor, and there is no fix if the
    array meets the tensor again, or is written through.
    """

    def visit_Call(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, CpuOnly):
            subject = self.quote(
                verdict.operand, f"A tensor from `{verdict.name}`" if verdict.name else "A tensor"
            )
            is_torch = verdict.consumer.strip("`") in _OF_TORCH
            action = "needs it on the CPU" if is_torch else "converts it to an array"
            self.report(
                node,
                verdict,
                f"{subject} may be on a GPU when {verdict.consumer} {action}",
                "raises on a GPU" if verdict.failures[0].at == verdict.at else "passes it on",
                [
                    (verdict.failures[0].at, "raises here on a GPU"),
                    (verdict.operand, "may be on a GPU"),
                    (verdict.caller, "passed in here"),
                ],
                repairs.best(self.editor, verdict),
                "call `.cpu()` on the tensor first",
            )

    visit_Subscript = visit_BinaryOperation = visit_Comparison = visit_Call
