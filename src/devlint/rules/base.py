"""What every rule shares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

import libcst as cst

from devlint.diagnostic import Diagnostic, Fix, Related, Severity
from devlint.flow.facts import Conflict, Facts, Origin, Site
from devlint.flow.functions import Function
from devlint.rules import catalogue
from devlint.source.tree import code_of

Step = tuple[Site, str]
_MAX_RELATED = 5
_MAX_QUOTE = 40


class Rule(cst.CSTVisitor):
    """A visitor that reads `self.facts` and calls `self.report`.

    Its docstring is its documentation, in Markdown, and its examples run as tests.
    """

    # A function is interpreted only if it `matters` to some rule. A rule with `keywords` is asked
    # only about the functions that have one of them.
    keywords: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, code: str, facts: Facts) -> None:
        super().__init__()
        self.code = code
        self.facts = facts
        self.diagnostics: list[Diagnostic] = []

    @classmethod
    def matters(cls, function: Function) -> bool:
        """Whether a finding could start in this function. It may err only towards yes."""
        return bool(cls.keywords)

    def conflicts(self, origins: Iterable[Origin]) -> list[Conflict]:
        return [conflict for origin in origins for conflict in self.facts.conflicts(origin)]

    def report(
        self,
        site: Site,
        severity: Severity,
        message: str,
        label: str,
        trace: Sequence[Step] = (),
        fix: Fix | None = None,
        advice: str = "",
    ) -> None:
        start, end = site.unit.tree.span(site.node)
        related: dict[object, Related] = {}
        for step, text in trace:
            path, span = step.frame.module.path, step.unit.tree.span(step.node)
            if span != (start, end) or path != self.facts.module.path:
                related.setdefault((path, span), Related(path, *span, text))
        name, path = catalogue()[self.code], self.facts.module.path
        steps = tuple(related.values())[:_MAX_RELATED]
        made = Diagnostic(self.code, name, severity, message, path, start, end, steps, fix)
        self.diagnostics.append(replace(made, label=label, advice=advice))


def quote(node: cst.CSTNode | None, otherwise: str = "a tensor") -> str:
    """A short expression in backticks, for a message."""
    code = code_of(node) if node else ""
    return f"`{code}`" if code and len(code) <= _MAX_QUOTE and "\n" not in code else otherwise


def met(conflict: Conflict) -> str:
    """What the value meets, in words."""
    is_here = conflict.site.frame.is_checked
    return quote(conflict.others[0].node if is_here else None, "a tensor on another device")


def failures(conflicts: Sequence[Conflict], when: str = "on a GPU") -> list[Step]:
    """Where these raise. One in another file comes after the call that leads to it."""
    steps = []
    for conflict in conflicts:
        site = conflict.site
        while not site.frame.is_checked and site.frame.caller:
            site = site.frame.caller
        if site is not conflict.site:
            steps.append((site, "passed in here"))
        steps.append((conflict.site, f"raises here {when}"))
    return steps


def sources(origin: Origin, message: str) -> list[Step]:
    """The first thing that the origin was made from, if there is one."""
    first = origin
    while first.source:
        first = first.source
    return [] if first is origin else [(first.site, message)]
