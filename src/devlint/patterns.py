"""Internal. Patterns in `.gitignore` syntax, from git's files, the settings or the command line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import gitmatch

from devlint import paths

_CHOICE = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
# git gives up on such a line. A user means the character itself.
_UNFINISHED = re.compile(r"(?<!\\)(\[(?!([!^].|[^!^])[^\]]*\])|\\$)|^#")
_FOLDER = "\0"  # Ends a folder's path. No wildcard matches it.


@dataclass(frozen=True)
class Patterns:
    """Some lines, relative to one folder."""

    folder: str
    lines: tuple[str, ...]
    ignore_case: bool = False
    by_byte: bool = False  # To git, `?` is one byte. The lines are then decoded as Latin-1.

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """What the last line that matches this very path says, whatever holds for its folders."""
        regex, verdicts = self._matcher
        rest = paths.below(path, self.folder)
        if rest and self.by_byte:
            rest = os.fsencode(rest).decode("latin-1")
        match = regex.fullmatch(rest + _FOLDER * is_folder) if rest else None
        return verdicts[match.lastindex - 1] if match and match.lastindex else None

    @cached_property
    def _matcher(self) -> tuple[re.Pattern[str], list[bool]]:
        return _compiled(self.lines, self.ignore_case)


@cache
def _compiled(lines: tuple[str, ...], ignore_case: bool) -> tuple[re.Pattern[str], list[bool]]:
    """One expression for all lines, as trying each on every file takes several times as long."""
    valid = (
        gitmatch.pattern2regex(_respelled(each), ignore_case) for each in filter(is_valid, lines)
    )
    found = [*filter(None, valid)][::-1]
    choices = (f"{each.regex}{_FOLDER}{'' if each.dir_only else '?'}()" for each in found)
    return re.compile("|".join(choices)), [not each.negative for each in found]


def _respelled(line: str) -> str:
    """The same to git, without the three forms that gitmatch reads differently."""
    line = re.sub(r"(?<!\\)\*{3,}", "**", line)
    line = re.sub(r"^(!?)/(?=\*\*(/| *$))", r"\1", line)
    return re.sub(r"(?<!\\)\t(?= *$)", "[\t]", line)


def is_valid(line: str) -> bool:
    try:
        gitmatch.pattern2regex(line)
    except gitmatch.InvalidPatternError:
        return False
    return True


def matches(stack: Sequence[Patterns], path: str, is_folder: bool) -> bool:
    """Later patterns outrank earlier ones."""
    for patterns in reversed(stack):
        if (verdict := patterns.verdict(path, is_folder)) is not None:
            return verdict
    return False


def covers(stack: Sequence[Patterns], path: str, is_folder: bool) -> bool:
    """Whether the path or a folder above it matches."""
    return any(matches(stack, each, is_folder or each != path) for each in paths.upwards(path))


def expanded(pattern: str) -> list[str]:
    """The lines that a user's pattern stands for: one for each choice in `{a,b}`."""
    if choice := _CHOICE.search(pattern):
        before, after = pattern[: choice.start()], pattern[choice.end() :]
        return [line for each in choice[1].split(",") for line in expanded(before + each + after)]
    line = _UNFINISHED.sub(r"\\\g<0>", pattern)
    return [re.sub(r"/\*\*/$", "/**", line)]  # As in ruff, this takes the files too.


def from_settings(given: Iterable[str], root: str) -> Patterns:
    """A pattern may also begin with `./`, or with the root's own path."""

    def anchored(line: str) -> str:
        rest = line[2:] if line.startswith("./") else paths.below(line, root)
        return line if rest is None else f"/{rest}"

    signed = (_split_sign(line) for pattern in given for line in expanded(pattern))
    return Patterns(root, tuple(sign + anchored(line) for sign, line in signed))


def from_command_line(pattern: str, working_folder: str) -> Patterns | None:
    """A pattern with a slash is a path, as the shell would take it. Others give None."""
    sign, rest = _split_sign(pattern)
    if "/" not in rest.rstrip("/"):
        return None
    path = os.path.normpath(os.path.join(working_folder, rest))
    # The folder's own name is no pattern, whatever characters it has.
    folders = (*paths.upwards(working_folder), [*paths.upwards(path)][-1])
    folder = next((each for each in folders if paths.below(path, each)), path)
    return Patterns(folder, (f"{sign}/{paths.below(path, folder) or '*'}",))


def _split_sign(line: str) -> tuple[str, str]:
    return "!" * line.startswith("!"), line.removeprefix("!")
