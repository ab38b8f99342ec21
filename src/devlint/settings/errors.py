"""Mistakes of the user's, which end a run with status 2."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake in the settings or the arguments."""


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(
        word, list(known), n=1, cutoff=0.84 if word[:3] == "DEV" else 0.6
    )
    return f"; did you mean `{close[0]}`?" if close else ""
