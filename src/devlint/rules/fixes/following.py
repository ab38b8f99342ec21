"""Fixes for a value that is sent to a fixed device: follow what it meets instead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import libcst as cst

from devlint.diagnostic import Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Facts, Origin, Site
from devlint.flow.spelling import Spelling
from devlint.rules.fixes import edits
from devlint.source.tree import dotted, walk


def device_for(facts: Facts, evaluations: Sequence[Origin]) -> Spelling | None:
    """What one expression should send its tensor to, given each of its evaluations."""
    avoid = _moved_name(evaluations[0])
    options = [
        spelling.for_conflict(origin.site, conflict, avoid)
        for origin in evaluations
        for conflict in facts.conflicts(origin)[:1]
    ]
    fallback = spelling.guess(evaluations[0].site, avoid)
    if fallback and not fallback.doubt and not options:
        stays = any(origin.companions for origin in evaluations)
        fallback = fallback._replace(doubt="what it meets may not follow the module" * stays)
    usable = (
        option
        for option in (*options, fallback)
        if option and all(spelling.is_bound(origin.site, option.code) for origin in evaluations)
    )
    return min(usable, key=lambda option: bool(option.doubt), default=None)


def _moved_name(origin: Origin) -> str | None:
    """The variable being moved, whose own device would make the move do nothing."""
    node = origin.site.node
    for call in walk(origin.site.unit.tree.module) if not isinstance(node, cst.Call) else [node]:
        if isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute):
            if call is node or any(argument.value is node for argument in call.args):
                return dotted(call.func.value)
    return None


def placements_of(origins: Sequence[Origin]) -> list[list[Origin]]:
    """The evaluations of each expression that places a tensor on this device."""
    groups: dict[cst.CSTNode, list[Origin]] = {}
    for origin in origins:
        for placement in origin.placements:
            groups.setdefault(placement.site.node, []).append(placement)
    return list(groups.values())


def replace_device(facts: Facts, origins: Sequence[Origin]) -> Fix | None:
    """Write the live device in place of the expression that gives the fixed one."""
    site = min(origins, key=lambda origin: origin.site.frame.depth).site
    conflicts = [
        (origin.site, conflict)
        for origin in origins
        for placement in origin.placements
        for conflict in facts.conflicts(placement)
    ]
    if origins[0].cause is Cause.DEVICE_TYPE and isinstance(site.node, cst.Attribute):
        return _keep_index(site, site.node)
    avoid = _moved_name(origins[0])
    device = spelling.for_conflict(*conflicts[0], avoid) if conflicts else None
    device = device or spelling.guess(site, avoid)
    if device is None or not spelling.is_bound(site, device.code):
        return None
    changes = [edits.replace(site, device.code)]
    return edits.make_fix(f"use `{device.code}` instead", changes, device.doubt)


def _keep_index(site: Site, node: cst.Attribute) -> Fix:
    return edits.make_fix("remove `.type`", [edits.replace_between(site, node.value, node, "")])


def replace_variable(
    facts: Facts, origins: Sequence[Origin], groups: Sequence[list[Origin]]
) -> Fix | None:
    """Correct a local variable that serves only to place tensors, or else each of its uses."""
    site = origins[0].site
    if origins[0].cause is Cause.DEVICE_TYPE and all(g[0].site.node is site.node for g in groups):
        return replace_device(facts, origins)
    names = {dotted(group[0].site.node) for group in groups}
    name = names.pop() if len(names) == 1 else None
    is_local = name and site.frame.function and all(g[0].site.unit is site.unit for g in groups)
    nodes = list(walk(site.unit.tree.module)) if is_local else []
    keywords = {node.keyword for node in nodes if isinstance(node, cst.Arg)}
    keywords |= {node.attr for node in nodes if isinstance(node, cst.Attribute)}
    mentions = sum(dotted(node) == name and node not in keywords for node in nodes)
    for node in nodes if mentions == len(groups) + 1 else ():
        if isinstance(node, cst.Assign) and dotted(node.targets[0].target) == name:
            whole = [replace(origin, site=origin.site.at(node.value)) for origin in origins]
            fix = replace_device(facts, whole)
            if fix and fix.applicability == "safe":
                return fix
    return replace_placements(facts, groups)


def replace_placements(facts: Facts, groups: Sequence[list[Origin]]) -> Fix | None:
    """Write the live device wherever the fixed one is used."""
    changes, devices = [], []
    for group in groups:
        site = group[0].site
        is_editable = site.frame.is_checked and site.node in site.frame.values
        device = device_for(facts, group) if is_editable else None
        if device is None:
            return None
        changes.append(edits.replace(site, device.code))
        devices.append(device)
    if not devices:
        return None
    doubt = next((device.doubt for device in devices if device.doubt), "")
    return edits.make_fix(f"use `{devices[0].code}` instead", changes, doubt)
