from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Origin, Site
from devlint.flow.functions import Function
from devlint.knowledge import words
from devlint.rules.base import Rule, quote, sources
from devlint.rules.fixes import edits
from devlint.source.brackets import mentions
from devlint.source.tree import code_of


class TypeAsDeviceMove(Rule):
    """`type_as` or `.type(x.type())` is used to move a CPU tensor.

    `type_as` copies the dtype along with the device, so a mask or an index turns into floats.
    `.type(x.type())` also forgets which GPU `x` is on, and `type_as` takes no `device` argument:

        RuntimeError: masked_fill_ only supports boolean masks, but got mask with dtype float
        TypeError: type_as() got an unexpected keyword argument 'device'

    A dtype cast of a tensor that is 0-dim, or already on the device, isn't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.linspace(0, 1, x.size(1)).type_as(x)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.linspace(0, 1, x.size(1)).to(x)
    ```

    ### Fix

    Uses `.to(x)`, which does the same and says so. Where the result is used as a mask or an
    index, it uses `.to(x.device)`, which keeps the dtype. That is unsafe unless any other dtype
    is sure to raise.
    """

    keywords = words("type_as")

    @classmethod
    def matters(cls, function: Function) -> bool:
        # Any other finding starts at a factory, which matters to DEV001.
        calls = (arguments for _, arguments in mentions(function.text, "type_as") if arguments)
        return any("device" in call.outermost and "=" in call.outermost for call in calls)

    def visit_Call(self, node: cst.Call) -> None:
        origins = self.facts.at(node, Cause.TYPE_AS)
        if not origins or not node.args or not isinstance(node.func, cst.Attribute):
            return
        first, method = origins[0], node.func.attr.value
        uses = [use for origin in origins for use in _uses_needing_dtype(origin)]
        trace = [(site, "needs the original dtype here") for site, _ in uses]
        trace += sources(first, "created on the CPU here")
        fix = _fix(first.site, node, node.func, uses, _doubt(first, uses))
        advice = "use `.to(...)`"
        if first.name == "device":
            message = "`type_as` takes no `device` argument"
            self.report(first.site, "error", message, "raises a TypeError", trace, fix, advice)
            return
        if not uses and _is_scalar(first):
            return
        message = f"`{method}` moves a CPU tensor under the name of a dtype cast"
        raises = bool(uses) and first.detail[1].dtype == "float"
        if raises:
            message = f"`{method}` moves this tensor, but also turns it into floats"
        elif method == "type":
            message = "`type` moves a CPU tensor to the current GPU, which may be the wrong one"
        label = f"takes both device and dtype from {quote(node.args[0].value)}"
        self.report(
            first.site, "error" if raises else "warning", message, label, trace, fix, advice
        )


def _is_scalar(origin: Origin) -> bool:
    """A 0-dim tensor needs no move, so the cast is there for its dtype."""
    rank = origin.detail[0].rank
    return rank == 0 or (rank is None and any(family == "same" for _, family in origin.uses))


def _uses_needing_dtype(origin: Origin) -> list[tuple[Site, str]]:
    source, target = origin.detail
    accepted = {
        "bool": ("bool", "index"),
        "int": ("int", "index", *(["class"] if source.rank in (1, -1) else [])),
    }.get(source.dtype, ())
    return [use for use in origin.uses if use[1] in accepted and target.dtype != source.dtype]


def _doubt(origin: Origin, uses: list[tuple[Site, str]]) -> str:
    """Keeping the dtype is safe only if any other is sure to raise."""
    source, target = origin.detail
    sure = {family for site, family in uses if spelling.always_reaches(origin.site, site)}
    if not uses or "bool" in sure or ("int" in sure and not origin.escapes):
        return ""
    if "class" in sure:
        return "" if source.rank == 1 else "the labels may be meant as probabilities"
    return (
        "" if sure and target.dtype == "float" else "other uses may need the dtype that it copies"
    )


def _fix(
    site: Site, node: cst.Call, func: cst.Attribute, uses: list[tuple[Site, str]], doubt: str
) -> Fix | None:
    target, *others = node.args
    keywords = [argument.keyword.value if argument.keyword else "" for argument in node.args]
    if target.star or keywords[0] == "device" or keywords[1:] not in ([], ["device"]):
        return None
    tensor = target.value
    if func.attr.value == "type":
        if not (isinstance(tensor, cst.Call) and isinstance(tensor.func, cst.Attribute)):
            return None
        tensor = tensor.func.value
    atom = code_of(tensor) if isinstance(tensor, edits.ATOMS) else f"({code_of(tensor)})"
    start, end = site.unit.tree.span(target)[0], edits.outer_span(site.at(target.value))[1]
    if others and uses:
        argument, end = "", site.unit.tree.span(others[0])[0]
    elif others:
        argument = f"dtype={atom}.dtype"
    else:
        argument = f"{atom}.device" if uses else code_of(tensor)
    changes = [edits.replace(site.at(func.attr), "to")]
    if argument != code_of(target.value) or target.keyword:
        changes.append(Edit(argument, start, end))
    shown = argument if not others and len(argument) < 30 and "\n" not in argument else "..."
    return edits.make_fix(f"use `.to({shown})`", changes, "" if others else doubt)
