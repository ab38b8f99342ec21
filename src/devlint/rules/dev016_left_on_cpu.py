from __future__ import annotations

import libcst as cst

from devlint.facts import Named, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


class LeftOnCpu(Rule):
    """A tensor is brought back to the CPU, or left there, and meets one that is on the device.

    `.cpu()` moves one tensor and not its partners, as does `.to(device)` where a call passes
    `"cpu"`. And `pad_packed_sequence` returns its lengths on the CPU. On a GPU:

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

    def visit_Call(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, Named):
            subject = "This tensor is brought to the CPU, and meets"
            if verdict.name:
                subject = "This call returns its lengths on the CPU, and they meet"
            self.report(
                node,
                verdict,
                f"{subject} {self.met(verdict)}",
                "on the CPU from here on",
                [*raising(verdict.failures), (verdict.source, "brought to the CPU here")],
                repairs.best(self.editor, verdict),
                "have both sides on one device",
            )

    def visit_Name(self, node: cst.Name) -> None:
        for verdict in self.verdicts(node, Verdict):
            other = self.met(verdict)
            self.report(
                node,
                verdict,
                f"`{node.value}` stays where the caller has it, but meets {other}, which was moved",
                "not moved with the other argument",
                raising(verdict.failures, "if it is elsewhere"),
                repairs.best(self.editor, verdict),
                "move both arguments",
            )
