from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix
from devlint.facts import ListedLayers, UnmovedLayer
from devlint.rules.base import Rule, certainty, failures
from devlint.rules.fixes import moves
from devlint.rules.fixes.registering import WrapValue


class UnregisteredModule(Rule):
    """Layers with weights are kept in a plain list or dict, or built while the model runs.

    `Module.to` doesn't find them, so they stay on the CPU. The optimizer and checkpoints don't
    find them either. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Layers without state, such as `nn.ReLU`, aren't reported, and neither are layers that are also
    registered or moved by hand. The common torchmetrics metrics count as layers. A model
    that a script builds and never moves is DEV015's.

    ### Wrong

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = [nn.Linear(4, 4) for _ in range(2)]

        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(2)])

        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x
    ```

    ### Fix

    Wraps the container in `ModuleList` or `ModuleDict`, which is unsafe because checkpoints gain
    keys. A layer that is built while the model runs gets `.to(...)`. That is unsafe too: it stops
    the crash, but the layer still gets new weights on each call and probably belongs in `__init__`.
    """

    reads = (ListedLayers, UnmovedLayer)

    def visit_Assign(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, ListedLayers):
            self.report(
                node,
                "error" if fact.meetings else "warning",
                f"`self.{fact.name}` holds layers in a plain container, so they stay on the CPU"
                + self.meets(fact.meetings, " and meet"),
                "not registered",
                [*failures(fact.meetings), (fact.source, "a layer with weights")],
                self._wrap(node, fact.container) if fact.container else None,
                "use `nn.ModuleList` or `nn.ModuleDict`",
            )

    visit_AnnAssign = visit_Assign

    def _wrap(self, node: cst.CSTNode, container: str) -> Fix | None:
        torch = self.editor.units.imported_as("torch")
        home = self.editor.units.imported_as("torch.nn") or (torch and f"{torch}.nn")
        callee = f"{home}.{container}"
        changes = [(node, WrapValue(callee))] if home else []
        return self.editor.fix(f"wrap it in `{callee}`", changes, "checkpoints gain keys")

    def visit_Call(self, node: cst.Call) -> None:
        for fact in self.facts(node, UnmovedLayer):
            layer = self.quote(node.func, "This layer")
            self.report(
                node,
                certainty(fact),
                f"{layer} is built on the CPU and meets {self.met(fact.meetings)}",
                "never moved",
                failures(fact.meetings),
                moves.best(self.editor, fact),
                "build it in `__init__`",
            )
