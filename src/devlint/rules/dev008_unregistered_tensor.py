from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.flow.facts import Cause, Origin, Site
from devlint.flow.functions import Function
from devlint.flow.values import Kind
from devlint.knowledge import layers
from devlint.rules import triggers
from devlint.rules.base import Rule, failures, met, quote, sources
from devlint.rules.fixes import edits, moving
from devlint.source.tree import code_of

_METHOD = re.compile(r"[\s)]*\.")


class UnregisteredTensor(Rule):
    """A tensor is kept in a plain attribute, so it doesn't move with its module.

    `Module.to` moves parameters, buffers and submodules, and nothing else. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    `nn.Parameter(...).to(device)` is reported too: if the move happens, the result is a plain
    tensor that the optimizer and checkpoints never see. An attribute that is moved where it is
    used, or is 0-dim and used in arithmetic, isn't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.ones(4)

        def forward(self, x):
            return x * self.scale
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.ones(4)

        def forward(self, x):
            return x * self.scale.to(x.device)
    ```

    ### Fix

    Moves the tensor where it is used. Where that can't be done, it uses
    `register_buffer(..., persistent=False)`, which is unsafe: `.half()` casts buffers, and DDP
    overwrites them from rank 0. Moving a tensor inside `nn.Parameter(...)` is unsafe because it
    adds a checkpoint key.
    """

    # A plain attribute starts at a factory or a device, which matter to other rules.
    keywords = layers.REGISTERED_TENSORS

    @classmethod
    def matters(cls, function: Function) -> bool:
        calls = triggers.library_calls(function, cls.keywords)
        return any(_METHOD.match(function.text, call.arguments.end) for call in calls)

    def visit_Assign(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.ATTRIBUTE, Cause.PLACED_ATTRIBUTE)
        for name in dict.fromkeys(origin.name for origin in origins):
            self._check([origin for origin in origins if origin.name == name])

    visit_AnnAssign = visit_Attribute = visit_Expr = visit_Assign

    def _check(self, origins: list[Origin]) -> None:
        conflicts = self.conflicts(origins)
        if not conflicts:
            return
        first = origins[0]
        name = f"`self.{first.name}`" if first.name else quote(first.site.node, "This attribute")
        is_placed = first.cause is Cause.PLACED_ATTRIBUTE
        place = "where it was created" if is_placed else "on the CPU"
        self.report(
            first.site,
            "error",
            f"{name} is a plain tensor that stays {place}, but it meets {met(conflicts[0])}",
            "neither a parameter nor a buffer",
            failures(conflicts, "once the module has moved" if is_placed else "on a GPU")
            + sources(first, "created here"),
            moving.at_use(self.facts, origins) or _register(first),
            "register it as a buffer, or move it where it is used",
        )

    def visit_Call(self, node: cst.Call) -> None:
        self.visit_Assign(node)
        for origin in self.facts.at(node, Cause.MOVED_PARAMETER)[:1]:
            if origin.uses:
                self.report(
                    origin.site,
                    "warning",
                    f"`self.{origin.uses[0][1]}` stops being a parameter if this call moves it",
                    "gives a plain tensor",
                    fix=_move_inside(origin.site, node),
                    advice="move the tensor before wrapping it in `nn.Parameter`",
                )


def _register(origin: Origin) -> Fix | None:
    site, node, owner = origin.site, origin.site.node, origin.detail
    if not isinstance(node, cst.Assign) or len(node.targets) != 1 or not owner.is_module:
        return None
    target, value = node.targets[0].target, site.frame.values.get(node.value)
    if not isinstance(target, cst.Attribute) or value is None or value.is_container:
        return None
    lines = site.unit.lines[site.unit.first_row - 1 : site.unit.tree.span(node)[0].row]
    writes = sum(
        len(re.findall(rf"\.{origin.name}\s*=(?!=)", w.text)) for w in owner.writers[origin.name]
    )
    if writes > 1 or ".__init__(" not in "".join(lines) or value.kind is not Kind.TENSOR:
        return None
    start, end = edits.outer_span(site.at(node.value))
    opening = f'{code_of(target.value)}.register_buffer("{origin.name}", '
    changes = [
        Edit(opening, site.unit.tree.span(node)[0], start),
        edits.insert(end, ", persistent=False)"),
    ]
    doubt = "`.half()` casts buffers, and DDP overwrites them from rank 0"
    return edits.make_fix("register it as a buffer", changes, doubt)


def _move_inside(site: Site, node: cst.Call) -> Fix | None:
    inner = getattr(node.func, "value", None)
    if not isinstance(inner, cst.Call) or not inner.args or inner.lpar or inner.args[0].star:
        return None
    tensor = inner.args[0].value
    move = code_of(node)[len(code_of(inner)) :]
    if node.lpar or "\n" in move:
        return None
    changes = [*edits.append(site.at(tensor), move), edits.replace_between(site, inner, node, "")]
    doubt = "it adds a checkpoint key, and the optimizer will train it"
    return edits.make_fix("move the tensor before wrapping it", changes, doubt)
