"""Hangs facts on their LibCST nodes, and has each rule visit the functions that it reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.facts import Fact
from devlint.rules.fixes.editor import Editor
from devlint.source.units import Units


def findings(
    facts: Sequence[Fact], units: Units, codes: Sequence[str], hides: Callable[[str, int], bool]
) -> list[Diagnostic]:
    editor = Editor(units)
    found: dict[object, Diagnostic] = {}
    for code in codes:
        rule = rules.load(code)
        by_node: dict[cst.CSTNode, list[Fact]] = {}
        for fact in (each for each in facts if isinstance(each, rule.reads)):
            for node in editor.nodes(fact.at):
                for above in editor.ancestry(node):
                    by_node.setdefault(above, [])
                by_node[node].append(fact)
        visitor = rule(code, editor, by_node, hides)
        for module in [node for node in by_node if isinstance(node, cst.Module)]:
            module.visit(visitor)
        for each in visitor.diagnostics:
            found.setdefault((code, each.location, each.end_location, each.message), each)
    return list(found.values())
