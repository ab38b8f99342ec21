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


def apply(
    found: list[Diagnostic], statements: LogicalLines, path: str, codes: tuple[str, ...]
) -> list[Diagnostic]:
    """The findings that no comment hides, and if asked for, the comments that hide nothing."""
    by_row = {row: list(_parse(row, *comment)) for row, comment in statements.comments.items()}
    everywhere = [each for row in by_row.values() for each in row if each.whole_file]

    def is_hidden(finding: Diagnostic) -> bool:
        near = [
            each for row in statements.rows(finding.location.row) for each in by_row.get(row, ())
        ]
        covering = (None, finding.code, rules.FORMER_CODES.get(finding.code))
        matching = [each for each in (*near, *everywhere) if each.code in covering]
        for each in matching:
            each.used = True
        return bool(matching)

    kept = [finding for finding in found if not is_hidden(finding)]
    if rules.UNUSED_SUPPRESSION in codes:
        unused = [
            _unused(each, path)
            for row in by_row.values()
            for each in row
            if not each.used and _should_match(each.code, codes)
        ]
        kept += [finding for finding in unused if not is_hidden(finding)]
    return kept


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
    if code is None or code == rules.UNUSED_SUPPRESSION or not re.fullmatch(r"DEV\d+", code):
        return False
    return code in running or code not in rules.catalogue()


def _unused(suppression: _Suppression, path: str) -> Diagnostic:
    code = rules.UNUSED_SUPPRESSION
    message = f"Nothing here is reported as {suppression.code}, so this suppression is unused"
    start, end = suppression.start, suppression.end
    name, advice = rules.catalogue()[code], "remove it"
    return Diagnostic(code, name, "warning", message, path, start, end, advice=advice)
