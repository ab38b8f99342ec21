from __future__ import annotations

import libcst as cst

from devlint.facts import Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


class BatchNotMoved(Rule):
    """A batch from a `DataLoader` or a tokenizer reaches a model that was moved.

    Moving a model doesn't move its data. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Loaders that Lightning, Fabric or Accelerate handle aren't reported, and neither are those
    whose dataset or `collate_fn` moves the data. The loader may come from another file, an
    attribute or an annotated parameter.

    In a function that moves other things itself, something that is named like a loader counts as
    one. So does whatever a training loop goes over, if it moves another part of each element. Those
    are warnings, unless a caller shows the loader. So are a field, a tuple's part or an argument
    that stays behind while its sibling is moved, and an image that comes from a `transform`.

    ### Wrong

    ```python
    def total(rows, device):
        model = nn.Linear(4, 1).to(device)
        result = 0
        for batch in torch.utils.data.DataLoader(rows, batch_size=2):
            result += model(batch).sum().item()
        return result
    ```

    ### Right

    ```python
    def total(rows, device):
        model = nn.Linear(4, 1).to(device)
        result = 0
        for batch in torch.utils.data.DataLoader(rows, batch_size=2):
            batch = batch.to(device)
            result += model(batch).sum().item()
        return result
    ```

    ### Fix

    Moves each part of the batch where it is taken, or else where it is used. That is safe only if
    the function itself gives the part to a torch operation or layer. A model of your own, or a
    `collate_fn`, may deal in other things than tensors.
    """

    def visit_Call(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, Verdict):
            self.report(
                node,
                verdict,
                f"This batch is on the CPU when it meets {self.met(verdict)}",
                "never moved",
                [*raising(verdict.failures), (verdict.source, "the batch is taken here")],
                repairs.best(self.editor, verdict),
                "move the batch to the device of what it meets",
            )

    visit_Assign = visit_AnnAssign = visit_NamedExpr = visit_Call
    visit_Name = visit_Attribute = visit_Subscript = visit_Tuple = visit_List = visit_Call
