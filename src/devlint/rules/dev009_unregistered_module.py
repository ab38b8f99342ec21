from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Fix
from devlint.flow import spelling
from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Origin
from devlint.flow.functions import Function
from devlint.flow.library.layers import is_metric, starts_on_cpu
from devlint.flow.values import Kind
from devlint.knowledge import layers
from devlint.rules.base import Rule, failures, met, quote, sources
from devlint.rules.fixes import edits
from devlint.source.brackets import brackets

_CLASS_NAME = re.compile(r"(?:^|\.)_*[A-Z]\w*$")
_KEPT = re.compile(r"\.\w+\s*(?::[^=\n]+)?=\s*(?:(?:list|dict|tuple|OrderedDict)\s*)?([\[{(])")
_KEPT_BY_NAME = re.compile(r"\.\w+\s*(?::[^=\n]+)?=\s*(\w+)\s*$", re.MULTILINE)


class UnregisteredModule(Rule):
    """Layers with weights are kept in a plain list or dict, or built while the model runs.

    `Module.to` doesn't find them, so they stay on the CPU. The optimizer and checkpoints don't
    find them either. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Layers without state, such as `nn.ReLU`, aren't reported, and neither are layers that are also
    registered or moved by hand. The common torchmetrics metrics count as layers.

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

    @classmethod
    def matters(cls, function: Function) -> bool:
        classes = list(filter(_CLASS_NAME.search, function.definition.called))
        if classes and function.owner and function.builds:
            # A constructor's helper may return layers for the constructor to keep.
            may_keep = "return" in function.definition.words or _keeps_container(function.text)
            if not (may_keep and function.owner.is_module):
                return False
        return any(_is_layer(function, written) for written in classes)

    def visit_Assign(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.LAYER_CONTAINER)
        if not origins or origins[0].detail.moves_itself:
            return
        first, conflicts = origins[0], self.conflicts(origins)
        self.report(
            first.site,
            "error" if conflicts else "warning",
            f"`self.{first.name}` holds layers in a plain container, so they stay on the CPU",
            "not registered",
            failures(conflicts) + sources(first, "a layer with weights"),
            _wrap(first),
            "use `nn.ModuleList` or `nn.ModuleDict`",
        )

    visit_AnnAssign = visit_Assign

    def visit_Call(self, node: cst.Call) -> None:
        origins = self.facts.at(node, Cause.LAYER)
        conflicts = self.conflicts(origins)
        if not conflicts:
            return
        first = next(origin for origin in origins if self.facts.conflicts(origin))
        in_model = first.site.frame.in_model
        device = None if first.written else spelling.for_conflict(first.site, conflicts[0])
        doubt = (
            "the layer still gets new weights on each call"
            if in_model
            else "other code may need it on the CPU"
        )
        fix = device and edits.make_fix(
            f"add `.to({device.code})`", edits.append_method(first.site, "to", device.code), doubt
        )
        self.report(
            first.site,
            "error",
            f"{quote(node.func, 'This layer')} is built on the CPU and meets {met(conflicts[0])}",
            "never moved",
            failures(conflicts),
            fix,
            "build it in `__init__`" if in_model else "move it to its input's device",
        )


def _is_layer(function: Function, written: str) -> bool:
    symbol = function.module.resolve(written)
    if isinstance(symbol, str):
        return symbol.rpartition(".")[2] in layers.STATEFUL or is_metric(symbol)
    return isinstance(symbol, Class) and starts_on_cpu(symbol)


def _keeps_container(text: str) -> bool:
    for kept in _KEPT.finditer(text):
        content = brackets(text, kept.end())
        is_grouping = (
            kept[0].rstrip("( \t\n").endswith("=")
            and kept[1] == "("
            and "," not in content.outermost
        )
        if not is_grouping and (
            not content.inside.strip() or re.search(r"\w\(|^[\w\s,]*[a-z][\w\s,]*$", content.inside)
        ):
            return True
    names = _KEPT_BY_NAME.findall(text)
    return any(
        re.search(rf"\b{name}\s*(?::[^=\n]+)?=\s*(?:[\[{{]|list\(|dict\()", text) for name in names
    )


def _wrap(origin: Origin) -> Fix | None:
    site, module = origin.site, origin.site.frame.module
    node = getattr(site.node, "value", None)
    function = site.frame.function
    stored = site.frame.analysis.stores.get((function, origin.name), []) if function else []
    if node is None or not stored or any(i.kind is not Kind.MODULE for i in stored[-1].items):
        return None
    is_dict = stored[-1].kind is Kind.MAPPING
    if is_dict and not (stored[-1].exact and all(type(key) is str for key in stored[-1].data)):
        return None
    if isinstance(node, cst.Tuple) and not node.lpar:
        return None
    spelled = {str(module.resolve(name)): name for name in sorted(module.outline.top_imports)}
    prefix = spelled.get("torch.nn") or ("torch" in spelled and f"{spelled['torch']}.nn")
    if not prefix:
        return None
    callee = f"{prefix}.{'ModuleDict' if is_dict else 'ModuleList'}"
    changes = edits.wrap(site.at(node), callee)
    return edits.make_fix(f"wrap it in `{callee}`", changes, "checkpoints gain keys")
