"""Carries the simulation into threads and child processes, and the places of tensors back."""

from __future__ import annotations

import os
import threading
from multiprocessing import spawn
from multiprocessing.reduction import ForkingPickler
from typing import Any

from torch import UntypedStorage
from torch.multiprocessing.reductions import reduce_storage

from devlint.simulation import mode, places
from devlint.simulation.machine import machine
from devlint.simulation.mode import Function
from devlint.simulation.places import Place
from devlint.simulation.stubs.patches import Patches
from devlint.simulation.tally import tally


class _Stowaway:
    """Goes to a spawned process with its other settings, and makes a call as it is unpickled."""

    def __init__(self, function: Function, *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


def _in_thread(real: Function, thread: threading.Thread) -> None:
    with mode.active():
        real(thread)


def _reduce(storage: Any) -> Any:
    return _rebuild, (places.of_storage(storage), *reduce_storage(storage))


def _rebuild(place: Place, rebuild: Function, args: Any) -> Any:
    storage = rebuild(*args)
    places.put_storage(storage, place)
    return storage


def install(patches: Patches, start: Function, *args: Any) -> None:
    """`start` is what a spawned process calls first."""
    patches.wrap(threading.Thread, "_bootstrap_inner", _in_thread)
    extra = {"devlint": _Stowaway(start, *args)}
    patches.wrap(spawn, "get_preparation_data", lambda real, name: real(name) | extra)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=machine.after_fork)
        os.register_at_fork(after_in_child=tally.take_slot)
    ForkingPickler.register(UntypedStorage, _reduce)
    patches.callback(ForkingPickler.register, UntypedStorage, reduce_storage)
    shared: Function = (
        UntypedStorage._new_shared
    )  # A worker's batch goes there, wherever its parts are.
    patches.set(UntypedStorage, "_new_shared", staticmethod(lambda size, device=None: shared(size)))
