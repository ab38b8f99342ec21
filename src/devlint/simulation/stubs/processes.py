"""Carries the simulation into threads and forks, and the places of tensors between processes."""

from __future__ import annotations

import threading
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from typing import Any

from torch import UntypedStorage
from torch.multiprocessing.reductions import reduce_storage

from devlint.simulation import failures, mode, places
from devlint.simulation.events import Event, Events
from devlint.simulation.machine import machine
from devlint.simulation.mode import Function
from devlint.simulation.places import Place
from devlint.simulation.stubs.patches import Patches
from devlint.simulation.tally import tally


def _in_process(events: Events, real: Function, process: Any, *args: Any, **kwargs: Any) -> Any:
    """`multiprocessing` prints an error itself, so `sys.excepthook` never sees it."""
    process.run = partial(_noting_failure, process.run)
    if (status := real(process, *args, **kwargs)) and not events.is_ending():
        events.announce(Event.FAILURE)
    return status


def _noting_failure(run: Function) -> None:
    try:
        run()
    except Exception as error:
        failures.note_fatal(error)
        raise


def _in_thread(real: Function, thread: threading.Thread) -> None:
    with mode.active():
        real(thread)


def _reduce(storage: Any) -> Any:
    return _rebuild, (places.of_storage(storage), *reduce_storage(storage))


def _rebuild(place: Place, rebuild: Function, args: Any) -> Any:
    storage = rebuild(*args)
    places.put_storage(storage, place)
    return storage


def install(patches: Patches, events: Events) -> None:
    patches.wrap(threading.Thread, "_bootstrap_inner", _in_thread)
    patches.wrap(BaseProcess, "_bootstrap", partial(_in_process, events))
    patches.after_fork(machine.after_fork)
    patches.after_fork(tally.take_slot)
    ForkingPickler.register(UntypedStorage, _reduce)
    patches.callback(ForkingPickler.register, UntypedStorage, reduce_storage)
    # A worker's batch goes there, wherever its parts are.
    shared: Function = UntypedStorage._new_shared
    patches.set(UntypedStorage, "_new_shared", staticmethod(lambda size, device=None: shared(size)))
