"""Turns a notebook cell into Python, row for row, reading it as IPython does.

That covers indented cells, pasted prompts, requests for help, and magics without their `%`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from devlint.source import syntax
from devlint.source.limits import STRING
from devlint.source.text import SourceError

_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "debug")
# These work without their `%`: IPython's own, then Jupyter's, Windows' and common extensions'.
_AUTOMAGICS = frozenset(
    """alias alias_magic autoawait autocall automagic bookmark cat cd code_wrap colors conda config
    cp debug dhist dirs doctest_mode ed edit env exit gui hist history killbgscripts ldir lf lk ll
    load load_ext loadpy logoff logon logstart logstate logstop ls lsmagic lx macro magic mamba
    matplotlib micromamba mkdir mv notebook page pastebin pdb pdef pdoc pfile pinfo pinfo2 pip popd
    pprint precision prun psearch psource pushd pwd pycat pylab quickref quit recall rehashx
    reload_ext rep rerun reset reset_selective rm rmdir run save sc set_env store sx system tb time
    timeit unalias unload_ext uv who who_ls whos xdel xmode
    autosave clear connect_info less man more qtconsole
    cls copy ddir echo ren
    aimport autoreload lprun memit mprun tensorboard watermark""".split()
)
# For each kind of pasted session: what shows that it is one, and its prompts.
_PROMPTS = (
    (re.compile(r"\s*>>>"), re.compile(r"\s*(?:>>>|\.\.\.)[ \t]?")),
    (re.compile(r"(?:(?:\[nav\]|\[ins\])? )?In \[\d+\]: |\s*\.{3,}: ?"),) * 2,
)
_CELL_MAGIC = re.compile(r"\s*%%(?!\w+\?)(\S*)")
_ESCAPES = tuple("%!?,;/")
_FIRST_WORD = re.compile(r"\s*(\w+)(?![\w.*])(\s*)(?![\s=,])")
_TIMED = re.compile(r"%?time(it)?\s+(?:(?:-[tcqo]*[nrpv]\s*\S+|-[tcqo]+|--[a-z-]+)\s+)*")
_SETTING = re.compile(r"%?(?:set_)?env\s+([A-Z_]+)[\s=]+\S")
_TOKEN = re.compile(
    rf"{STRING}|#[^\n]*|\\\n|[()\[\]{{}}\n]"
    r"|(?P<assigned>=(?:[ \t\f]|\\\n)*(?=[%!]))|(?P<help>\?(?=[ \t]*[#\n]))",
    re.DOTALL,
)


class Row(NamedTuple):
    code: str
    shift: int = 0  # How many columns further right the code stands in the cell.
    is_free: bool = True  # Whether rows can be added and removed beside it.
    is_fixable: bool = True  # Not under `timeit`, which runs the code as a function's body.

    def without(self, count: int) -> Row:
        return self._replace(code=self.code[count:], shift=self.shift + count, is_free=False)


def as_python(lines: list[str]) -> list[Row]:
    """Raises for a cell that IPython would refuse too."""
    rows = [Row(line) for line in lines]
    try:
        return _translated(rows)
    except SourceError:
        rows = _dedented(rows, min((_margin(r.code) for r in rows if r.code.strip()), default=""))
        for sign, prompt in _PROMPTS:
            if any(sign.match(row.code) for row in rows):
                found = ((row, prompt.match(row.code)) for row in rows)
                rows = [row.without(match.end() if match else 0) for row, match in found]
        return _translated(rows)


def _translated(cell: list[Row]) -> list[Row]:
    body = _without_cell_magics(cell)
    first = next((body[at].code for at in _with_code(body)), "")
    rows = _Cell(_dedented(body, _margin(first))).translated()
    try:
        syntax.parse([*(row.code for row in rows), ""])
    except SourceError as error:
        row = min(error.location.row, len(rows))
        raise SourceError(str(error), row, error.location.column + rows[row - 1].shift) from None
    return rows


def _with_code(rows: list[Row]) -> Iterator[int]:
    return (at for at, row in enumerate(rows) if row.code.strip()[:1] not in ("", "#"))


def _without_cell_magics(cell: list[Row]) -> list[Row]:
    """One whose body is Python hands it to IPython again, so another may follow."""
    rows, blank = list(cell), Row("", is_free=False)
    for at in _with_code(cell):
        if not (magic := _CELL_MAGIC.match(rows[at].code)):
            break
        rows[: at + 1] = [*(row.without(0) for row in rows[:at]), blank]
        if magic[1] not in _PYTHON_CELL_MAGICS:
            return rows[:at] + [blank] * (len(rows) - at)
        if magic[1] == "timeit":
            rows = [row._replace(is_fixable=False) for row in rows]
    return rows


def _margin(code: str) -> str:
    return code[: len(code) - len(code.lstrip(" \t\f"))]


def _dedented(rows: list[Row], margin: str) -> list[Row]:
    return [r.without(len(margin) * r.code.startswith(margin)) for r in rows] if margin else rows


class _Cell:
    """Goes from statement to statement, as `%` and `!` are operators inside one."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = list(rows)
        self._text = "".join(f"{row.code}\n" for row in rows)
        self._starts = [0, *accumulate(len(row.code) + 1 for row in rows)]
        self._is_one_line = len([*_with_code(rows)]) == 1

    def translated(self) -> list[Row]:
        at = 0
        while at < len(self._rows):
            at = self._statement(at) + 1
        return self._rows

    def _statement(self, first: int) -> int:
        """Translates the statement that starts in this row, and gives its last row."""
        code = self._rows[first].code
        indent = len(code) - len(code.lstrip())
        if code.startswith(_ESCAPES, indent):
            return self._command(first, first, indent)
        if code.isspace():  # It may have spaces that Python doesn't know.
            self._pass_over(first, first, "")
        if code[indent:] in ("", "\\"):  # A command may follow a backslash.
            return first
        last, ending = self._scan(first)
        if ending and ending["assigned"] and not self._rows[last].code.endswith("?"):
            return self._command(first, last, ending.end() - self._starts[last])
        if ending:
            self._pass_over(first, last, f"{code[:indent]}_()")
        elif (word := _FIRST_WORD.match(code)) and word[1] in _AUTOMAGICS:
            if self._is_one_line:  # IPython takes it for a magic only while it is alone.
                self._rows = [row.without(0) for row in self._rows]
            if (word[2] or self._is_one_line) and not _is_python(self._rows[first : last + 1]):
                return self._command(first, first, indent)
        return last

    def _scan(self, first: int) -> tuple[int, re.Match[str] | None]:
        """The row where a statement ends, or the row and token where it stops being Python."""
        last, depth = first, 0
        for token in _TOKEN.finditer(self._text, self._starts[first]):
            if depth == 0 and token[0] == "\n":
                return last, None
            last += token[0].count("\n")
            if token["help"] or (depth == 0 and token["assigned"]):
                return last, token
            depth = max(depth + (token[0] in "([{") - (token[0] in ")]}"), 0)
        return len(self._rows) - 1, None

    def _command(self, first: int, at: int, column: int) -> int:
        """Replaces one that starts at this row and column, and gives its last row."""
        rows, last = self._rows, at
        while rows[last].code.endswith("\\") and last + 1 < len(rows):
            last += 1
        for timed in _timed(rows[at], column, is_assigned=at > first):
            if _is_python([*rows[first:at], timed, *rows[at + 1 : last + 1]]):
                rows[at] = timed
                if last > at:
                    rows[at : last + 1] = [row.without(0) for row in rows[at : last + 1]]
                return last
        before = rows[at].code[:column]
        setting = _SETTING.match(rows[at].code, column)  # A fix may have to come after it.
        # A call, as it has an effect, and with its own name, or two commands would look alike.
        self._pass_over(at, last, f"{before}_({setting[1]}=_)" if setting else f"{before}_{at}()")
        return last

    def _pass_over(self, first: int, last: int, code: str) -> None:
        row = self._rows[first]
        stand_in = row._replace(
            code=code.ljust(len(row.code)), is_free=row.is_free and first == last
        )
        self._rows[first : last + 1] = [stand_in, *[Row("", is_free=False)] * (last - first)]


def _timed(row: Row, column: int, is_assigned: bool) -> Iterator[Row]:
    """The ways to read the code under `%time` or `%timeit` as Python."""
    if not (magic := _TIMED.match(row.code, column)):
        return
    before, code, width = row.code[:column], row.code[magic.end() :], len(magic[0])
    row = row._replace(is_fixable=row.is_fixable and not magic[1])
    if is_assigned or before.strip():  # `%timeit` gives its measurement, and not the code's value.
        yield row._replace(code=before + ("_;" if magic[1] else "").ljust(width) + code)
    else:
        # The row keeps its columns, so a fix can add lines beside it, as after `%time import`.
        yield row._replace(code=before + "0;".ljust(width) + code)
        yield row.without(width)._replace(code=before + code)  # A block can't follow a semicolon.


def _is_python(statement: list[Row]) -> bool:
    first, *others = (row.code for row in statement)
    try:
        syntax.parse([first.lstrip(), *others, ""])
    except SourceError:
        return False
    return True
