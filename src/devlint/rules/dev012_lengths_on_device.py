from __future__ import annotations

import libcst as cst

from devlint.flow.facts import CpuOnlyUse
from devlint.flow.values import Evidence
from devlint.knowledge import words
from devlint.rules.base import Rule, quote
from devlint.rules.fixes import edits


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

    Adds `.cpu()`. It is unsafe when another caller may pass a list.
    """

    keywords = words("pack_padded_sequence")

    def visit_Call(self, node: cst.Call) -> None:
        uses = [use for use in self.facts.cpu_only_uses.get(node, ()) if "pack" in use.consumer]
        failing = [use for use in uses if self._fails(use)]
        suspect = [use for use in uses if self._comes_with_input(use)]
        if not failing and not suspect:
            return
        use = (failing or suspect)[0]
        lengths, fix = use.operand.node, None
        if lengths and not use.indirect:
            is_tensor = all(
                each.operand.value.evidence is Evidence.TENSOR and not each.operand.value.doubtful
                for each in uses
            )
            changes = edits.append_method(use.site.at(lengths), "cpu")
            fix = edits.make_fix("add `.cpu()`", changes, "" if is_tensor else "it may be a list")
        caller = use.site.frame.caller
        self.report(
            use.site.at(lengths or node),
            "error" if failing else "warning",
            f"{quote(lengths, 'The lengths')} may be on a GPU, but packing needs them on the CPU",
            "raises on a GPU",
            [(caller, "moved and passed in here")] if caller else [],
            fix,
            "call `.cpu()` on the lengths",
        )

    def _comes_with_input(self, use: CpuOnlyUse) -> bool:
        """A tensor that the model derives from its arguments, as when it sorts the batch."""
        value = use.operand.value
        is_derived = value.evidence is Evidence.TENSOR and value.ref is None
        return is_derived and use.site.frame.in_model and self.facts.is_sent_to_gpu(value)

    def _fails(self, use: CpuOnlyUse) -> bool:
        value = use.operand.value
        if self.facts.was_moved(value):
            return True
        # An argument that serves as nothing but lengths may well be kept on the CPU.
        return value.is_count and self.facts.may_be_on_gpu(value)
