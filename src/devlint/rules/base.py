"""What every rule shares.

`libcst.matchers` takes about as long to import as LibCST, so only a rule with a verdict loads it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, TypeVar

import libcst as cst

from devlint.diagnostic import Diagnostic, Fix, Related
from devlint.facts import Failure, Site, Span, Verdict
from devlint.rules import catalogue
from devlint.rules.fixes.editor import Editor
from devlint.source.tree import code_of

V = TypeVar("V", bound=Verdict)
Step = tuple[Span | None, str]
_MAX_RELATED = 5
_MAX_QUOTE = 40


class Rule(cst.CSTVisitor):
    """A visitor that matches a pattern, asks `self.verdicts` about the node, and reports it.

    Its docstring is its documentation, in Markdown, and its examples run as tests.
    """

    asks: ClassVar[str] = ""  # The code of the check that it asks, if it has none of its own.

    def __init__(
        self,
        code: str,
        editor: Editor,
        verdicts: Mapping[cst.CSTNode, list[Verdict]],
        hides: Callable[[str, int], bool],
    ) -> None:
        super().__init__()
        self.code, self.editor, self._verdicts, self._hides = code, editor, verdicts, hides
        self.diagnostics: list[Diagnostic] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if node in self._verdicts and not isinstance(node, cst.Expr):
            self.visit_any(node)
        return super().on_visit(node)

    def visit_any(self, node: cst.CSTNode) -> None:
        """For verdicts that may be at a node of any type."""

    def verdicts(self, node: cst.CSTNode, kind: type[V]) -> list[V]:
        """What the analysis says about a node. There are none if it is harmless or excused."""
        return [each for each in self._verdicts.get(node, ()) if type(each) is kind]

    @cached_property
    def unhidden_sites(self) -> list[Site]:
        """Those that no comment hides, for a fix that covers several findings."""
        found = dict.fromkeys(each for node in self._verdicts for each in self.verdicts(node, Site))
        return [each for each in found if not self._hides(self.code, each.at.start.row)]

    def quote(self, code: cst.CSTNode | Span | None, otherwise: str = "a tensor") -> str:
        """A short expression in backticks, for a message."""
        text = (
            self.editor.units.text(*code[1:]) if isinstance(code, Span) else code and code_of(code)
        )
        return f"`{text}`" if text and len(text) <= _MAX_QUOTE and "\n" not in text else otherwise

    def met(self, verdict: Verdict) -> str:
        """What the value meets first, in words."""
        _, other, _, name = verdict.failures[0]
        return self.quote(
            other, f"a tensor from `{name}`" if name else "a tensor on another device"
        )

    def meets(self, verdict: Verdict, words: str) -> str:
        """The end of a message that names the other side, if there is one."""
        return f"{words} {self.met(verdict)}" if verdict.failures else ""

    def report(
        self,
        node: cst.CSTNode,
        verdict: Verdict,
        message: str,
        label: str,
        trace: Sequence[Step] = (),
        fix: Fix | None = None,
        advice: str = "",
    ) -> None:
        """`label` goes under the node, and `trace` has the other lines to show.

        `advice` is the help where there is no fix.
        """
        at = self.editor.span(node)
        related: dict[Span, Related] = {}
        for step, text in trace:
            if step and step != at:
                related.setdefault(step, Related(*step, text))
        steps, name = tuple(related.values())[:_MAX_RELATED], catalogue()[self.code]
        severity, fails_on, caveat = verdict.rating
        found = Diagnostic(self.code, name, severity, message, *at, steps, fix, None, fails_on)
        self.diagnostics.append(
            replace(
                found, label=label, advice=advice, caveat=caveat, adds_choice=verdict.adds_choice
            )
        )


def raising(failures: Sequence[Failure], when: str = "on a GPU") -> list[Step]:
    """Where these raise. One in another file comes after the call that leads to it."""
    pairs = (((m.call, "passed in here"), (m.at, f"raises here {when}")) for m in failures)
    return [step for pair in pairs for step in pair if step[0]]
