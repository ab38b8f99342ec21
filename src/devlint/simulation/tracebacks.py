"""Shows a program's error as Python would without devlint."""

from __future__ import annotations

from types import TracebackType

import devlint
from devlint import paths


def trimmed(error: BaseException) -> BaseException:
    """Takes devlint's frames out of its traceback."""
    kept: list[TracebackType] = []
    traceback = error.__traceback__
    while traceback:
        filename = traceback.tb_frame.f_code.co_filename
        if not (paths.below(filename, devlint.__path__[0]) or filename.startswith("<frozen imp")):
            kept.append(traceback)
        traceback = traceback.tb_next
    for each in reversed(kept):
        each.tb_next, traceback = traceback, each
    return error.with_traceback(traceback)
