"""Writes styled text: coloured on a terminal, plain and unwrapped anywhere else."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from devlint.report import Styled, printable
from devlint.settings import UsageError

_PROGRESS_AFTER_SECONDS = 1.0


def show(styled: Styled, path: str | None = None) -> None:
    """Write the report, to standard output or to a file."""
    if path is None:
        _write(sys.stdout, styled)
        return
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(_plain(styled))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def note(styled: Styled) -> None:
    _write(sys.stderr, styled)


def show_error(text: str) -> None:
    note([("error", "bold red"), (f": {printable(text)}\n", "")])


def show_bytes(data: bytes) -> None:
    with _guarded(sys.stdout):
        sys.stdout.buffer.write(data)


def columns(output_file: str | None = None) -> int | None:
    """The width of the terminal, if the report goes to one."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() and not output_file else None


def is_coloured(stream: TextIO) -> bool:
    return not os.environ.get("NO_COLOR") and (
        bool(os.environ.get("FORCE_COLOR")) or stream.isatty()
    )


def _plain(styled: Styled) -> str:
    return "".join(text for text, _ in styled)


def _write(stream: TextIO, styled: Styled) -> None:
    if is_coloured(stream) and any(style for _, style in styled):
        from rich.style import Style

        styled = [
            (Style.parse(style).render(text) if style else text, "") for text, style in styled
        ]
    with _guarded(stream):
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.buffer.write(_plain(styled).encode(encoding, "backslashreplace"))


@contextmanager
def _guarded(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except OSError as error:
        # Without this, Python would try again at exit and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"cannot write the output: {error.strerror}") from None


@contextmanager
def progress(is_quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """A callback that draws a bar on a terminal, once the run has gone on for a while."""
    bar: Any = None
    due = time.monotonic() + _PROGRESS_AFTER_SECONDS

    def update(done: int, total: int) -> None:
        nonlocal bar, due
        if is_quiet or time.monotonic() < due or not sys.stderr.isatty():
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            # No refresh thread, as workers may be forked while the bar is shown.
            bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
            bar.add_task("Checking")
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
        due = time.monotonic() + 0.1

    try:
        yield update
    finally:
        if bar is not None:
            bar.stop()
