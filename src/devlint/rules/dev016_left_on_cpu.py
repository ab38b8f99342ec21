from __future__ import annotations

import libcst as cst

from devlint.facts import BroughtBack, LeftArgument
from devlint.rules.base import Rule, certainty, failures
from devlint.rules.fixes import moves


class LeftOnCpu(Rule):
    """A tensor is brought back to the CPU, or left there, and meets one that is on the device.

    `.cpu()` moves one tensor and not its partners, and `pad_packed_sequence` returns its lengths on
    the CPU. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    It is a warning when a public function sends one tensor argument to the device that it is
    given, and then combines it with another that it didn't send. If the project calls that
    function, its arguments decide. A 0-dim tensor isn't reported where it is legal.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            totals = x.sum(1, keepdim=True).cpu()
            return x / totals
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            totals = x.sum(1, keepdim=True).cpu()
            return x / totals.to(x.device)
    ```

    ### Fix

    Moves the tensor where it is used, which is safe if both sides are shown to be tensors. If
    `.cpu()` stands in the failing expression itself, it brings the other side back instead, which
    is unsafe.
    """

    reads = (BroughtBack, LeftArgument)

    def visit_Call(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, BroughtBack):
            subject = "This tensor is brought to the CPU, and meets"
            if fact.is_result:
                subject = "This call returns its lengths on the CPU, and they meet"
            self.report(
                node,
                certainty(fact),
                f"{subject} {self.met(fact.meetings)}",
                "on the CPU from here on",
                [*failures(fact.meetings), (fact.source, "brought to the CPU here")],
                moves.best(self.editor, fact),
                "have both sides on one device",
            )

    def visit_Name(self, node: cst.Name) -> None:
        for fact in self.facts(node, LeftArgument):
            other = self.met(fact.meetings)
            self.report(
                node,
                "warning",
                f"`{node.value}` stays where the caller has it, but meets {other}, which was moved",
                "not moved with the other argument",
                failures(fact.meetings, "if it is elsewhere"),
                moves.best(self.editor, fact),
                "move both arguments",
            )
