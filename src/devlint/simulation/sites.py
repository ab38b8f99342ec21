"""Finds the lines of the running program that lead to a call."""

from __future__ import annotations

import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from types import CodeType, FrameType

from devlint import paths
from devlint.simulation.records import Line

Point = tuple[CodeType, int]  # An instruction. Working out its line is slow, so that waits.
# From the outside in: the project's line, an installed library's, and torch's. Any may be missing.
Site = Sequence[Point | Line]
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_OWN_PACKAGES = {__package__, f"{__package__}.calls", f"{__package__}.stubs"}
_MAX_CALLERS = 3
# Between a notebook's path and a number, in the name that a cell is compiled with.
_CELL = ":cell "
_SENT = "<dynamic-code>"  # What cloudpickle calls the file of a function that it sends to a worker.
LAUNCHED_AT = "DEVLINT_LAUNCHED_AT"  # It holds the project's line that started this process.
INSTALLED = {"site-packages", "dist-packages"}


class Owner(IntEnum):
    PROJECT, LIBRARY, TORCH, NOBODY = range(4)


class _Owners(dict[str, Owner]):
    """Whose each file is. Python's own, devlint's and text without a file are nobody's."""

    roots: tuple[str, ...] = ()

    def __missing__(self, filename: str) -> Owner:
        self[filename] = owner = self._find(os.path.abspath(path_and_cell(filename)[0]))
        return owner

    def _find(self, path: str) -> Owner:
        if not os.path.isfile(path) or paths.below(path, _OWN_FOLDER):
            return Owner.NOBODY
        if in_torch := paths.below(path, _torch_folder()):
            return Owner.NOBODY if in_torch == "overrides.py" else Owner.TORCH
        if not INSTALLED.isdisjoint(path.split(os.sep)):
            return Owner.LIBRARY
        if paths.below(path, sysconfig.get_path("stdlib")):
            return Owner.NOBODY
        if os.path.dirname(path) == sysconfig.get_path("scripts"):
            return Owner.NOBODY
        spellings = (path, os.path.realpath(path))
        is_inside = any(paths.below(each, root) for each in spellings for root in self.roots)
        return Owner.PROJECT if is_inside else Owner.LIBRARY


owners = _Owners()
_PROJECT, _NOBODY = Owner.PROJECT, Owner.NOBODY  # Looking a member up is slow.


def is_own(line: Line) -> bool:
    return owners[line.filename] is Owner.PROJECT


def cell_name(path: str, cell: int) -> str:
    return f"{path}{_CELL}{cell}"


def path_and_cell(filename: str) -> tuple[str, int | None]:
    path, _, number = filename.rpartition(_CELL)
    return (path, int(number)) if path and number.isdigit() else (filename, None)


def launched_at() -> list[Line]:
    """The line to blame in a child that has none of the project's, as with `python -c`."""
    return [Line(*json.loads(os.environ[LAUNCHED_AT]))] if LAUNCHED_AT in os.environ else []


def set_roots(roots: tuple[str, ...]) -> None:
    owners.clear()
    owners.roots = roots


@lru_cache(1)
def _torch_folder() -> str:
    spec = find_spec("torch")
    return os.path.dirname(spec.origin) if spec and spec.origin else _OWN_FOLDER


def running_frames() -> Iterator[FrameType]:
    """From the inside out."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def here() -> Site:
    return site_of(_running_points())


def _running_points() -> Iterator[Point]:
    """Each read of `f_code` calls the audit hook, so the simulation's frames are known by name."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_globals.get("__package__") not in _OWN_PACKAGES:
            code = code_of(frame)
            if owners[code.co_filename] is not _NOBODY:
                yield code, frame.f_lasti
            elif code.co_name == "handle_torch_function":
                frame = frame.f_back or frame  # Its caller's line only passes the call on.
        frame = frame.f_back


def code_of(frame: FrameType) -> CodeType:
    code = frame.f_code
    is_sent = code.co_filename == _SENT
    return _in_file(code, frame.f_globals.get("__file__", _SENT)) if is_sent else code


@lru_cache(256)
def _in_file(code: CodeType, filename: str) -> CodeType:
    return code.replace(co_filename=filename)


def callers() -> Site:
    """The project's lines that lead to its innermost one, from the inside out."""
    own = (f for f in running_frames() if owners[f.f_code.co_filename] is Owner.PROJECT)
    return [(frame.f_code, frame.f_lasti) for frame in islice(own, 1, 1 + _MAX_CALLERS)]


def site_of(points: Iterable[Point]) -> Site:
    """The innermost point of each owner, as far out as the project's."""
    found: dict[Owner, Point] = {}
    for point in points:
        owner = owners[point[0].co_filename]
        if owner is not _NOBODY:
            found.setdefault(owner, point)
            if owner is _PROJECT:
                break
    return [found[owner] for owner in sorted(found)]


def lines(site: Site) -> list[Line]:
    return [each if isinstance(each, Line) else _line(*each) for each in site]


def _line(code: CodeType, offset: int) -> Line:
    return Line(os.path.abspath(code.co_filename), *_position(code, code.co_filename, offset))


@lru_cache(4096)
def _position(code: CodeType, file: str, offset: int) -> tuple[int, int, int | None, int | None]:
    """`file` is part of the key, as code from two files can be equal."""
    if sys.version_info >= (3, 11):
        row, end_row, column, end_column = next(islice(code.co_positions(), offset // 2, None))
    else:
        row = next((row for _, end, row in code.co_lines() if offset < end), None)
        end_row = column = end_column = None
    row = row or code.co_firstlineno
    return row, end_row or row, column, end_column
