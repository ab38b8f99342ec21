"""What every rule shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import libcst as cst

from devlint.diagnostic import Diagnostic, Fix, Related, Severity
from devlint.facts import Fact, Meeting, Misplaced, Span
from devlint.rules import catalogue
from devlint.rules.fixes.editor import Editor
from devlint.source.tree import code_of

F = TypeVar("F", bound=Fact)
Step = tuple[Span | None, str]
_MAX_RELATED = 5
_MAX_QUOTE = 40


class Rule(cst.CSTVisitor):
    """A visitor that reads `self.facts` and calls `self.report`.

    Its docstring is its documentation, in Markdown, and its examples run as tests.
    """

    reads: ClassVar[tuple[type[Fact], ...]] = ()  # It visits the code that has one of these.

    def __init__(
        self,
        code: str,
        editor: Editor,
        facts: Mapping[cst.CSTNode, list[Fact]],
        hides: Callable[[str, int], bool],
    ) -> None:
        super().__init__()
        self.code, self.editor, self._facts, self._hides = code, editor, facts, hides
        self._unhidden: dict[type[Fact], list[Any]] = {}
        self.diagnostics: list[Diagnostic] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        """Go down only to the nodes that have facts."""
        if self._facts.get(node) and not isinstance(node, cst.Expr):
            self.visit_any(node)
        return node in self._facts and super().on_visit(node)

    def visit_any(self, node: cst.CSTNode) -> None:
        """For facts that may be at a node of any type."""

    def facts(self, node: cst.CSTNode, kind: type[F]) -> list[F]:
        return [fact for fact in self._facts.get(node, ()) if isinstance(fact, kind)]

    def unhidden(self, kind: type[F]) -> list[F]:
        """The file's facts that no comment hides, for a fix that covers several findings."""
        if kind not in self._unhidden:
            found = dict.fromkeys(fact for facts in self._facts.values() for fact in facts)
            own = (each for each in found if isinstance(each, kind))
            self._unhidden[kind] = [f for f in own if not self._hides(self.code, f.at.start.row)]
        return self._unhidden[kind]

    def quote(self, code: cst.CSTNode | Span | None, otherwise: str = "a tensor") -> str:
        """A short expression in backticks, for a message."""
        text = (
            self.editor.units.text(*code[1:]) if isinstance(code, Span) else code and code_of(code)
        )
        return f"`{text}`" if text and len(text) <= _MAX_QUOTE and "\n" not in text else otherwise

    def met(self, meetings: Sequence[Meeting]) -> str:
        """What the value meets first, in words."""
        _, other, _, name = meetings[0]
        return self.quote(
            other, f"a tensor from `{name}`" if name else "a tensor on another device"
        )

    def meets(self, meetings: Sequence[Meeting], words: str) -> str:
        """The end of a message that names the other side, if there is one."""
        return f"{words} {self.met(meetings)}" if meetings else ""

    def report(
        self,
        node: cst.CSTNode,
        severity: Severity,
        message: str,
        label: str,
        trace: Sequence[Step] = (),
        fix: Fix | None = None,
        advice: str = "",
        sharers: tuple[str, ...] = (),
    ) -> None:
        at = self.editor.span(node)
        related: dict[Span, Related] = {}
        for step, text in trace:
            if step and step != at:
                related.setdefault(step, Related(*step, text))
        steps, name = tuple(related.values())[:_MAX_RELATED], catalogue()[self.code]
        found = Diagnostic(self.code, name, severity, message, *at, steps, fix, None, label, advice)
        self.diagnostics.append(replace(found, sharers=sharers))


def certainty(fact: Misplaced) -> Severity:
    return "error" if fact.is_sure else "warning"


def failures(meetings: Sequence[Meeting], when: str = "on a GPU") -> list[Step]:
    """Where these raise. One in another file comes after the call that leads to it."""
    pairs = (((m.call, "passed in here"), (m.at, f"raises here {when}")) for m in meetings)
    return [step for pair in pairs for step in pair if step[0]]
