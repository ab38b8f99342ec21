from __future__ import annotations

import libcst as cst

from devlint.facts import Named
from devlint.rules.base import Rule, raising
from devlint.rules.fixes.editor import Codemod


class DiscardedMove(Rule):
    """The result of `tensor.to(...)` or `tensor.cuda()` is thrown away.

    A module moves in place, but a tensor returns a copy and stays where it was. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Modules aren't reported, and nor is what may be one, unless a failure is traced. A class of
    your own counts as a tensor if its `to` returns a new object and changes nothing.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            ramp = torch.arange(x.size(1))
            ramp.to(x.device)
            return x * ramp
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            ramp = torch.arange(x.size(1))
            ramp = ramp.to(x.device)
            return x * ramp
    ```

    ### Fix

    Assigns the result. That is unsafe, because code that runs today may depend on the tensor
    staying as it is. There is no fix for a parameter, a property or a field of a record, which
    refuse the assignment.
    """

    def visit_Expr(self, node: cst.Expr) -> None:
        for verdict in self.verdicts(node, Named):
            method = cst.ensure_type(cst.ensure_type(node.value, cst.Call).func, cst.Attribute)
            receiver = self.quote(method.value, "the tensor")
            doubt = "later code may rely on the tensor staying as it is"
            changes = [(node, AssignResult(verdict.name))] if verdict.name else []
            self.report(
                node.value,
                verdict,
                f"The result of this call is discarded, so {receiver} stays as it is"
                + self.meets(verdict, " and meets"),
                "returns a copy",
                raising(verdict.failures),
                self.editor.fix("assign the result", changes, doubt),
                "use the result",
            )


class AssignResult(Codemod):
    def __init__(self, target: str) -> None:
        self.target = cst.AssignTarget(cst.parse_expression(target))  # type: ignore[arg-type]

    def leave_Expr(self, original_node: cst.Expr, updated_node: cst.Expr) -> cst.Assign:
        return cst.Assign([self.target], updated_node.value, updated_node.semicolon)
