from __future__ import annotations

import libcst as cst

from devlint.facts import CpuOnly
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs


class LengthsOnDevice(Rule):
    """The lengths given to `pack_padded_sequence` may be on a GPU.

    They have to stay on the CPU, even when the rest of the batch has moved:

        RuntimeError: 'lengths' argument should be a 1D CPU int64 tensor

    It is an error for lengths that were moved, that Lightning moved with the batch, or that are
    counted from a model's input. It is a warning when a model sorts or otherwise derives them from
    an argument. A bare `lengths` argument, which the caller may keep on the CPU, isn't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            lengths = (x > 0).sum(1)
            return nn.utils.rnn.pack_padded_sequence(x, lengths, True, False).data
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            lengths = (x > 0).sum(1)
            return nn.utils.rnn.pack_padded_sequence(x, lengths.cpu(), True, False).data
    ```

    ### Fix

    Adds `.cpu()`. It is unsafe when the lengths may be a list.
    """

    def visit_any(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, CpuOnly):
            subject = self.quote(node if verdict.operand else None, "The lengths")
            verb = "raises" if verdict.rating.severity == "error" else "may raise"
            self.report(
                node,
                verdict,
                f"{subject} may be on a GPU, but packing needs them on the CPU",
                "not brought to the CPU",
                [
                    (verdict.failures[0].at, f"{verb} here on a GPU"),
                    (verdict.caller, "passed in here"),
                ],
                repairs.best(self.editor, verdict),
                "call `.cpu()` on the lengths",
            )
