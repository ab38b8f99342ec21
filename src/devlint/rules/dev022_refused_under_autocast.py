from __future__ import annotations

import math

import libcst as cst

from devlint.facts import Autocast
from devlint.knowledge.refusals import HALF_MAX
from devlint.rules.base import Rule


class RefusedUnderAutocast(Rule):
    """A call raises under CUDA's autocast, which the project turns on around it.

    Autocast refuses `binary_cross_entropy` and `BCELoss`, whatever its dtype. It also gives
    products and linear layers float16 results, which can't be filled with a number such as `-1e9`:

        RuntimeError: torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to
        autocast.
        RuntimeError: value cannot be converted to type c10::Half without overflow

    It has to be turned on by a `with` in this function or a caller, or by the `precision` of a
    Lightning trainer. It is a warning if a setting decides that, or whether the call runs.
    Decorators, the project's own context managers and Accelerate aren't read. A fill is reported
    only for a literal, and for a tensor that its own function computes.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            with torch.autocast(x.device.type):
                return nn.functional.binary_cross_entropy(x.sigmoid(), x.round())
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            with torch.autocast(x.device.type):
                return nn.functional.binary_cross_entropy_with_logits(x, x.round())
    ```

    ### Fix

    There is none, as the sigmoid has to go too, and another fill value gives other numbers.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, Autocast):
            steps = [(verdict.lowered, "this gives float16"), (verdict.enabled, "autocast is on")]
            if verdict.lowered is None:
                message = f"{self.quote(node.func, 'This loss')} is refused under CUDA's autocast"
                advice = "give logits to `binary_cross_entropy_with_logits` or `BCEWithLogitsLoss`"
            elif large := [each.value for each in node.args if _size(each.value) > HALF_MAX]:
                message = f"{self.quote(large[0], 'The value')} overflows float16 under autocast"
                advice = "take the value from `torch.finfo` of the tensor's dtype"
            else:
                continue
            self.report(node, verdict, message, "raises on a GPU", steps, advice=advice)


def _size(node: cst.BaseExpression) -> float:
    """The magnitude of a literal such as `-1e9` or `-2**32 + 1`, roughly, or else 0."""
    match node:
        case cst.Float() | cst.Integer():
            return 0 if node.evaluated_value == math.inf else node.evaluated_value
        case cst.UnaryOperation(operator=cst.Minus()):
            return _size(node.expression)
        case cst.BinaryOperation(operator=cst.Power(), right=cst.Integer() as power):
            return math.pow(min(_size(node.left), HALF_MAX), min(power.evaluated_value, 32))
        case cst.BinaryOperation(operator=cst.Add() | cst.Subtract(), right=cst.Integer(value="1")):
            return _size(node.left) - 1
    return 0
