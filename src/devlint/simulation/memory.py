"""Counts the bytes of the tensors on each pretend GPU."""

from __future__ import annotations

from collections import defaultdict

current: defaultdict[int, int] = defaultdict(int)
peak: defaultdict[int, int] = defaultdict(int)


class Allocation:
    """A storage holds one, and so frees it."""

    __slots__ = ("_counts", "_index", "_size")

    def __init__(self, index: int, size: int) -> None:
        self._counts, self._index, self._size = current, index, size  # Globals go first at exit.
        current[index] += size
        if current[index] > peak[index]:
            peak[index] = current[index]

    def __del__(self) -> None:
        self._counts[self._index] -= self._size
