"""Turns the port of a site into a fix."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.diagnostic import Fix
from devlint.facts import CudaCall, CudaTest, Repair, Site
from devlint.rules.fixes import pointless, repairs, statements
from devlint.rules.fixes.editor import Editor

_UNGUARDED = "the move then runs where the test kept it from running"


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


def sharers(fact: Site | CudaCall | CudaTest) -> tuple[str, ...]:
    devices = [each.device for each in _port(fact)] if isinstance(fact, Site) else [fact.device]
    definitions = (each.definition for each in devices if each)
    return next((each.sharers for each in definitions if each and each.sharers), ())


def _port(site: Site) -> Repair:
    return site.repairs[0] if site.repairs else ()
