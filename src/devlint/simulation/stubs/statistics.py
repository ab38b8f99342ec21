"""What a program asks about the GPU's memory. Nothing is cached: what is reserved is used."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from devlint.simulation import memory
from devlint.simulation.machine import machine


def _current(device: Any = None) -> int:
    return memory.current[machine.checked_index(device)]


def _peak(device: Any = None) -> int:
    return memory.peak[machine.checked_index(device)]


def _reset_peak(device: Any = None) -> None:
    memory.peak[machine.checked_index(device)] = _current(device)


def _all(device: Any = None) -> dict[str, int]:
    found: dict[str, int] = defaultdict(int)
    for kind in ("allocated", "reserved", "active", "requested"):
        found[f"{kind}_bytes.all.current"] = _current(device)
        found[f"{kind}_bytes.all.peak"] = _peak(device)
    return found


FUNCTIONS: dict[str, Any] = {
    **dict.fromkeys(("memory_allocated", "memory_reserved", "memory_cached"), _current),
    **dict.fromkeys(("current_allocated_memory", "driver_allocated_memory"), _current),
    **dict.fromkeys(("max_memory_allocated", "max_memory_reserved", "max_memory_cached"), _peak),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated"), _reset_peak),
    "reset_max_memory_cached": _reset_peak,
    "memory_stats": _all,
}
