from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix
from devlint.facts import ListedLayers, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs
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

    def visit_Assign(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, ListedLayers):
            self.report(
                node,
                verdict,
                f"`self.{verdict.name}` holds layers in a plain container, so they stay on the CPU"
                + self.meets(verdict, " and meet"),
                "not registered",
                [*raising(verdict.failures), (verdict.source, "a layer with weights")],
                self._wrap(node, verdict.container) if verdict.container else None,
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
        for verdict in self.verdicts(node, Verdict):
            layer = self.quote(node.func, "This layer")
            self.report(
                node,
                verdict,
                f"{layer} is built on the CPU and meets {self.met(verdict)}",
                "never moved",
                raising(verdict.failures),
                repairs.best(self.editor, verdict),
                "build it in `__init__`",
            )
