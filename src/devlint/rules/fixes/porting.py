"""Turns the port of a site into a fix."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.facts import IgnoredSwitch, Repair, Site, Span
from devlint.rules.fixes import choosing, pointless, repairs, statements
from devlint.rules.fixes.editor import Editor

_UNGUARDED = "the move then runs where the test kept it from running"
_OBEYS = "all that calls `get_device` then follows the switch"
_MEANS_CPU = {"word": "{} == {}", "index": "{} < 0", "gpu flag": "not {}", "cpu flag": "{}"}


def fix(editor: Editor, site: Site, companions: Sequence[Site], doubt: str = "") -> Fix | None:
    """All the sites under one pointless test share a fix, which removes that test."""
    if site.form == "alias" and (alias := editor.node(site.at)):
        spans = [each.at for each in _port(site)]
        if statements.is_needed(editor, statements.around(editor, alias), spans):
            return None
    test = site.test and editor.node(site.test)
    group = (
        [each for each in companions if each.test == site.test and _port(each)] if test else [site]
    )
    if site.merged and len(group) == 1:
        if found := repairs.fix(editor, site.merged, [], doubt or _UNGUARDED * bool(test)):
            return found
    moves = {node for each in group if (node := editor.node(each.at))}
    if test and (removal := pointless.removal(editor, test, moves)):
        joint = tuple(rewrite for each in group for rewrite in _port(each))
        if found := repairs.fix(
            editor, joint, removal, doubt or _UNGUARDED, ", and remove the test"
        ):
            return found
    return repairs.fix(editor, _port(site), [], doubt)


def switch_fix(editor: Editor, node: cst.CSTNode, switch: IgnoredSwitch) -> Fix | None:
    """Passes the switch to `set_device`, straight after the script's last change to it."""
    setter, cpu = switch.setter, choosing.quoted(editor, "cpu")
    added = choosing.additions(editor, setter.definition, None) if setter else None
    if setter is None or added is None:
        return None
    code = f"{setter.code}({switch.path})"
    if switch.kind != "name":
        test = _MEANS_CPU[switch.kind].format(switch.path, cpu)
        code = f"if {test}:\n{editor.units.indent}{setter.code}({cpu})"
    insert = statements.at_start if switch.is_first else statements.after
    edits = insert(editor, node, code)
    return editor.assemble(f"call `{setter.code}`", edits and added + edits, _OBEYS, [node])


def cast_first(editor: Editor, move: cst.CSTNode, at: Span, doubt: str) -> Fix | None:
    """`x.to(device).float()` becomes `x.float().to(device)`."""
    moving, casting = (
        cst.ensure_type(cst.ensure_type(each, cst.Call).func, cst.Attribute)
        for each in (move, editor.node(at))
    )
    first, last = editor.outer_span(moving.value)[1], editor.outer_span(casting.value)[1]
    edits = [Edit(f".{casting.attr.value}()", first, first), Edit("", last, at.end)]
    return editor.assemble("cast first", edits, doubt, [move])


def _port(site: Site) -> Repair:
    return site.repairs[0] if site.repairs else ()
