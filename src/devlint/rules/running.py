"""Parses the functions that have verdicts, and has each rule visit those that it asks about."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import libcst as cst

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.facts import Verdict
from devlint.rules.fixes.editor import Editor
from devlint.source.units import Units


def findings(
    verdicts: Mapping[str, Sequence[Verdict]],
    units: Units,
    codes: Sequence[str],
    hides: Callable[[str, int], bool],
) -> list[Diagnostic]:
    editor = Editor(units)
    found: dict[object, Diagnostic] = {}
    # A rule whose own check found nothing isn't imported, as `libcst.matchers` is slow to load.
    for code in (each for each in codes if verdicts.get(each, True)):
        rule = rules.load(code)
        asked = verdicts.get(rule.asks or code, ())
        by_node: dict[cst.CSTNode, list[Verdict]] = {}
        for verdict in asked:
            for node in editor.nodes(verdict.at):
                by_node.setdefault(node, []).append(verdict)
        visitor = rule(code, editor, by_node, hides)
        for tree in dict.fromkeys(units.tree(each.at.start.row) for each in asked):
            tree.module.visit(visitor)
        for each in visitor.diagnostics:
            found.setdefault((code, each.location, each.end_location, each.message), each)
    return list(found.values())
