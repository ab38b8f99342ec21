from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Origin
from devlint.flow.functions import Function
from devlint.flow.parameters import takes_loader
from devlint.knowledge import words
from devlint.rules import triggers
from devlint.rules.base import Rule, failures, met, sources
from devlint.rules.fixes import edits, moving


class BatchNotMoved(Rule):
    """A batch from a `DataLoader` or a tokenizer reaches a model that was moved.

    Moving a model doesn't move its data. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Loaders that Lightning, Fabric or Accelerate handle aren't reported, and neither are those
    whose dataset or `collate_fn` moves the data. A parameter named like a loader counts as one in
    a function that moves other things itself.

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

    Moves each part of the batch where it is taken, or else where it is used. The fix is unsafe
    when the part may not be a tensor, or when the device has to come from `parameters()`.
    """

    @classmethod
    def matters(cls, function: Function) -> bool:
        found = function.definition.words
        if "return_tensors" in found and re.search(r"return_tensors\s*=\s*.pt", function.text):
            return True
        if "DataLoader" in found and any(triggers.library_calls(function, words("DataLoader"))):
            return True
        parameters = function.definition.parameters
        return "for" in found and any(takes_loader(function, name) for name in parameters)

    def visit_Call(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.BATCH)
        conflicts = self.conflicts(origins)
        if not conflicts:
            return
        first = next(origin for origin in origins if self.facts.conflicts(origin))
        target = getattr(node, "target", node) if isinstance(node, cst.For | cst.CompFor) else node
        self.report(
            first.site.at(target),
            "error",
            f"This batch is on the CPU when it meets {met(conflicts[0])}",
            "never moved",
            [*failures(conflicts), *sources(first, "the batch is taken here")],
            self._fix(origins),
            "move the batch to the model's device",
        )

    visit_For = visit_CompFor = visit_Assign = visit_AnnAssign = visit_Call
    visit_Name = visit_Tuple = visit_List = visit_Call

    def _fix(self, origins: list[Origin]) -> Fix | None:
        names = dict.fromkeys(origin.name for origin in origins if self.facts.conflicts(origin))
        groups = ([origin for origin in origins if origin.name == name] for name in names)
        return edits.combine([moving.best(self.facts, group, self._move) for group in groups])

    def _move(self, origin: Origin, device: str) -> tuple[str, list[Edit]]:
        site, name = origin.site, origin.name
        if origin.detail == "tokenizer":
            return f"add `.to({device})`", edits.append_method(site, "to", device)
        line, changes = f"{name} = {name}.to({device})", []
        # Only a variable that itself went into a torch operation is known to be a tensor.
        is_tensor = any(
            conflict.operand.value.data is origin
            and not conflict.opaque
            and spelling.always_reaches(site, conflict.site)
            for conflict in self.facts.conflicts(origin)
        )
        if is_tensor and isinstance(site.node, cst.For):
            changes = edits.insert_statement(site.at(site.node.body.body[0]), line, after=False)
        elif is_tensor and isinstance(site.node, cst.Assign):
            changes = edits.insert_statement(site, line, after=True)
        return f"add `{line}`", changes
