"""Files are written as a CPU run writes them, so where a tensor was is remembered by its data."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import UntypedStorage, serialization

from devlint.simulation import places
from devlint.simulation.machine import ABSENT, machine
from devlint.simulation.mode import Function
from devlint.simulation.places import Place
from devlint.simulation.saved import Saved
from devlint.simulation.stubs.patches import Patches

_SAMPLE_BYTES = 4096


def _digest(storage: Any) -> str:
    size, start = storage.nbytes(), storage.data_ptr()
    length = min(size, _SAMPLE_BYTES)
    ends = (ctypes.string_at(at, length) for at in (start, start + size - length) if start)
    return hashlib.blake2b(b"%d " % size + b"".join(ends), digest_size=8).hexdigest()


class _Ledger:
    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._this_run: dict[str, Place] = {}

    def save(self, location_tag: Function, storage: Any) -> Any:
        label = location_tag(storage)
        if label == "cpu" and isinstance(storage, UntypedStorage):
            digest, place = _digest(storage), places.of_storage(storage)
            before = self._this_run.get(digest, place)
            is_sure = before.is_known and before.index == place.index
            self._this_run[digest] = place if is_sure else places.doubted(place)
            if place.index >= 0:
                self._saved.add({digest: place.index})
        return label

    def load(self, real: Function, file: Any, map_location: Any, *args: Any, **kwargs: Any) -> Any:
        """The old format reads the data after it asks for a device, so the places come last."""
        if isinstance(map_location, (str, torch.device)) and not machine.place(map_location):
            return real(file, map_location, *args, **kwargs)
        read = []

        def keep(storage: Any, label: str) -> Any:
            read.append((storage, label))
            return storage

        loaded = real(file, keep, *args, **kwargs)
        for storage, label in read:
            if place := self._mapped(storage, label, map_location):
                places.put_storage(storage, place)
        return loaded

    def _mapped(self, storage: Any, label: str, map_location: Any) -> Place | None:
        saved_at: Any = self._origin(storage) if label == "cpu" else label
        if callable(map_location):
            places.put_storage(storage, places.known("cpu", -1, "loaded"))
            if (chosen := map_location(storage, str(saved_at))) is not None:
                return places.of_storage(chosen)
        elif isinstance(map_location, Mapping):
            saved_at = map_location.get(str(saved_at), saved_at)
        elif map_location is not None:
            saved_at = map_location
        return machine.place(saved_at, "loaded")

    def _origin(self, storage: Any) -> torch.device:
        """Other data may be the same by chance, so what another process says is a guess."""
        digest = _digest(storage)
        if digest in self._this_run:
            return self._this_run[digest].device
        if (index := self._saved.all().get(digest)) is not None:
            return places.guess(machine.kind, index).device
        return places.CPU


def _wrappers_device(real: Function, device: Any) -> Any:
    """torch asks this for a wrapper subclass, and refuses a function as `map_location`."""
    if not callable(serialization._serialization_tls.map_location):
        return real(device)
    return places.CPU if torch.device(device).type in ABSENT else device


def _storage_to(storage: Any, device: Any) -> Any:
    copy = storage.clone()
    places.put_storage(copy, machine.place(device, "put") or places.of_storage(storage))
    return copy


def _load_script(
    real: Function, f: Any, map_location: Any = None, *args: Any, **kwargs: Any
) -> Any:
    module = real(f, "cpu", *args, **kwargs)
    return module if map_location is None else module.to(map_location)


def install(patches: Patches, saved: Saved) -> None:
    ledger = _Ledger(saved)
    patches.wrap(serialization, "location_tag", ledger.save)
    patches.wrap(serialization, "_load", ledger.load)
    patches.wrap(serialization, "_legacy_load", ledger.load)
    if hasattr(torch._utils, "_get_restore_location"):
        patches.wrap(torch._utils, "_get_restore_location", _wrappers_device)
    patches.wrap(torch.jit, "load", _load_script)
    patches.update(
        UntypedStorage,
        {
            "cuda": lambda self, device=None, non_blocking=False: _storage_to(
                self, f"cuda:{machine.index(device)}"
            ),
            "mps": lambda self: _storage_to(self, "mps"),
        },
    )
