"""`# noqa` and `# devlint: ignore` comments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from devlint import rules
from devlint.diagnostic import Diagnostic, Location
from devlint.source.document import Document
from devlint.source.logical_lines import LogicalLines

_IGNORE_FILE = re.compile(r"#\s*devlint:\s*ignore-file\b(?!\s*\[)")
_COMMENT = re.compile(
    r"#\s*(?:(?i:noqa)\b(?:\s*:\s*(?P<noqa>(?:[A-Z]+\d+[\s,]*)*))?"
    r"|devlint:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<own>[^\]]*)\]?)?)"
)


@dataclass
class _Suppression:
    code: str | None  # None stands for every rule.
    start: Location
    end: Location
    whole_file: bool
    used: bool = False


def skips_file(document: Document) -> bool:
    if "ignore-file" not in document.text:
        return False
    comments = LogicalLines(document.lines).comments.values()
    return any(_IGNORE_FILE.search(text) for _, text in comments)


def end_of_noqa_codes(comment: str) -> int | None:
    """Where another code can go, if the comment has `noqa` with a list of them."""
    for each in _COMMENT.finditer(comment):
        end = each.start("noqa") + len((each["noqa"] or "").rstrip(", \t"))
        if each["noqa"] and not comment[end : end + 1].isalnum():
            return end
    return None


class Comments:
    """Those of one file."""

    def __init__(self, statements: LogicalLines) -> None:
        self._statements, comments = statements, statements.comments.items()
        self._all = [each for row, comment in comments for each in _parse(row, *comment)]
        self._by_statement: dict[range, list[_Suppression]] = {}
        for each in self._all:
            self._by_statement.setdefault(statements.rows(each.start.row), []).append(each)
        self._everywhere = [each for each in self._all if each.whole_file]

    def hides(self, code: str, row: int) -> bool:
        return bool(self._matching(code, row))

    def apply(self, found: list[Diagnostic], path: str, codes: tuple[str, ...]) -> list[Diagnostic]:
        """The findings that no comment hides, and if asked for, the comments that hide nothing."""
        kept = [finding for finding in found if not self._use(finding)]
        if rules.UNUSED_SUPPRESSION in codes:
            idle = [each for each in self._all if not each.used and _should_match(each.code, codes)]
            kept += [each for each in (_unused(e, path) for e in idle) if not self._use(each)]
        return kept

    def _use(self, finding: Diagnostic) -> bool:
        matching = self._matching(finding.code, finding.location.row)
        for each in matching:
            each.used = True
        return bool(matching)

    def _matching(self, code: str, row: int) -> list[_Suppression]:
        near = self._by_statement.get(self._statements.rows(row), ())
        return [each for each in (*near, *self._everywhere) if each.code in (None, code)]


def _parse(row: int, column: int, text: str) -> Iterator[_Suppression]:
    codes = {name: code for code, name in rules.catalogue().items()}
    for comment in _COMMENT.finditer(text):
        group = "noqa" if comment["noqa"] is not None else "own"
        whole_file = comment["file"] is not None
        if comment[group] is None:
            yield _Suppression(None, Location(row, column), Location(row, column), whole_file)
        for word in re.finditer(r"[\w-]+", comment[group] or ""):
            start, end = (Location(row, column + comment.start(group) + at) for at in word.span())
            yield _Suppression(codes.get(word[0], word[0]), start, end, whole_file)


def _should_match(code: str | None, running: tuple[str, ...]) -> bool:
    if code in (rules.UNUSED_SUPPRESSION, rules.RUN_TIME) or not re.fullmatch(
        r"DEV\d+", code or ""
    ):
        return False
    return code in running or code not in rules.catalogue()


def _unused(suppression: _Suppression, path: str) -> Diagnostic:
    code = rules.UNUSED_SUPPRESSION
    message = f"Nothing here is reported as {suppression.code}, so this suppression is unused"
    start, end = suppression.start, suppression.end
    name, advice = rules.catalogue()[code], "remove it"
    return Diagnostic(code, name, "warning", message, path, start, end, advice=advice)
