"""Grouping, and breadth-first search."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    found: dict[K, list[T]] = {}
    for key, item in pairs:
        found.setdefault(key, []).append(item)
    return found


def breadth_first(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """The starts and all that they lead to, once each. It takes a step only when it has to."""
    found = [*dict.fromkeys(starts)]
    seen = {*found}
    yield from found
    for item in found:
        for each in step(item):
            if each not in seen:
                seen.add(each)
                found.append(each)
                yield each
