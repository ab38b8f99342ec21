from __future__ import annotations

import libcst as cst

from devlint.facts import DeviceLengths
from devlint.rules.base import Rule
from devlint.rules.fixes.codemods import AppendMethod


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

    reads = (DeviceLengths,)

    def on_leave(self, original_node: cst.CSTNode) -> None:
        node = original_node  # The lengths may be an expression of any type.
        for fact in self.facts(node, DeviceLengths) if isinstance(node, cst.BaseExpression) else ():
            subject = self.quote(node if fact.is_operand else None, "The lengths")
            changes = [(node, AppendMethod("cpu"))] if fact.can_move else []
            verb = "raises" if fact.raises else "may raise"
            self.report(
                node,
                "error" if fact.raises else "warning",
                f"{subject} may be on a GPU, but packing needs them on the CPU",
                "not brought to the CPU",
                [(fact.packing, f"{verb} here on a GPU"), (fact.caller, "passed in here")],
                self.editor.fix("add `.cpu()`", changes, fact.doubt),
                "call `.cpu()` on the lengths",
            )
