"""Rewrites `.cuda()` and CUDA tensor types as moves to a device."""

from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Edit, Fix, Location
from devlint.flow import spelling
from devlint.flow.classes import Class
from devlint.flow.facts import Facts, Origin, Site
from devlint.flow.spelling import Spelling
from devlint.flow.values import UNKNOWN, Kind
from devlint.rules.fixes import edits, following
from devlint.source.tree import code_of, dotted

_DEVICE = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")'


def fix(facts: Facts, origins: list[Origin]) -> Fix | None:
    first = origins[0]
    site, call = first.site, cst.ensure_type(first.site.node, cst.Call)
    if not isinstance(call.func, cst.Attribute):
        return None
    if first.detail:  # `.cuda(x.device)`
        is_plain = len(call.args) == 1 and code_of(first.detail.node).endswith(".device")
        rename = [edits.replace(site.at(call.func.attr), "to")]
        return edits.make_fix("use `.to(...)`", rename) if is_plain else None
    extra: list[Edit] = []
    device = following.device_for(facts, origins)
    if not site.frame.in_model and not any(map(facts.conflicts, origins)):
        device = spelling.chosen(site) or _new_variable(site, extra) or device
    if device is None:
        return None
    if (
        call.args
        and first.name == "cuda"
        and not device.doubt
        and not any(map(facts.conflicts, origins))
    ):
        if code_of(call.args[0].value) not in ("0", "None", "True", "False"):
            device = device._replace(doubt="it names another GPU")
    if first.name == "cuda" and _may_override_cuda(site, call.func.value):
        device = device._replace(doubt="the object may have a `cuda` method of its own")
    changes = _rewrite(site, call, call.func, first.name, device.code)
    message = f"use `.to({device.code})`"
    return edits.make_fix(message, [*changes, *extra], device.doubt) if changes else None


def _may_override_cuda(site: Site, receiver: cst.BaseExpression) -> bool:
    value = site.frame.values.get(receiver, UNKNOWN)
    if isinstance(value.data, Class):
        return value.data.method("cuda") is not None
    return value.kind is Kind.UNKNOWN and "cuda" in site.frame.module.outline.function_names


def _rewrite(site: Site, call: cst.Call, func: cst.Attribute, name: str, device: str) -> list[Edit]:
    if name != "cuda":
        spelled = call.args[0].value if name == "type" else func
        package = getattr(spelled, "value", None)
        if not (isinstance(package, cst.Attribute) and dotted(package)):
            return []
        without_cuda = edits.replace_between(site, package.value, package, "")
        return [without_cuda, *edits.append_method(site, "to", device)]
    rename = edits.replace(site.at(func.attr), "to")
    given = [a for a in call.args if a.keyword is None or a.keyword.value == "device"]
    if len(given) > 1:
        return []  # A positional `non_blocking` means something else to `to`.
    if given:
        return [rename, edits.replace(site.at(given[0].value), device)]
    if call.args:
        return [rename, edits.insert(site.unit.tree.span(call.args[0])[0], f"{device}, ")]
    closing = site.unit.tree.span(call)[1]
    return [rename, edits.insert(Location(closing.row, closing.column - 1), device)]


def _new_variable(site: Site, changes: list[Edit]) -> Spelling | None:
    """Define `device` after the imports of a script that has no such name."""
    outline, function = site.frame.module.outline, site.frame.function
    is_script = function is None or "__main__" in outline.text
    if (
        not is_script
        or "torch" not in outline.top_imports
        or site.frame.module.resolve("torch") != "torch"
    ):
        return None
    if re.search(r"(?<![.\w])device\b(?!=)", outline.text) or "device=device" in outline.text:
        return None
    row = outline.last_import_row
    if ";" in outline.lines[row - 1]:
        return None
    changes.append(edits.insert(Location(row, len(outline.lines[row - 1]) + 1), f"\n\n{_DEVICE}"))
    return Spelling("device", "it adds a `device` variable, and falls back on the CPU")
