"""Notices that a checkpoint is about to be overwritten, renamed over or removed.

Python's own file operations announce themselves to an audit hook. Native writers are wrapped.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from devlint.knowledge import execution
from devlint.simulation.backups import Backups, is_checkpoint
from devlint.simulation.sites import running_frames
from devlint.simulation.stubs.patches import Function, Patches

_running: list[Backups] = []  # An audit hook can't be removed, so it idles when this is empty.


class _Thread(threading.local):
    is_busy = False  # Making a backup has events of its own.


_thread = _Thread()


def _opening(backups: Backups, file: Any, mode: str | None, flags: int) -> None:
    if isinstance(file, int) or not flags & (os.O_WRONLY | os.O_RDWR):
        return
    path = os.path.realpath(os.fsdecode(file))
    if not os.path.exists(path):
        backups.claim(path)
    elif not flags & (os.O_APPEND | os.O_EXCL) and is_checkpoint(path):
        backups.keep(path)
    elif flags & os.O_TRUNC:
        backups.claim(path)


def _renaming(backups: Backups, source: Any, target: Any, *folders: int) -> None:
    source, target = _entry(source), _entry(target)
    if source == target or max(folders) >= 0 or not os.path.lexists(source):
        return
    if is_checkpoint(source) or is_checkpoint(target):
        backups.keep(target)
    if backups.is_claimed(source):
        backups.claim(target)
    else:  # A file from before the run is still one under its new name.
        backups.disclaim(target)


def _removing(backups: Backups, file: Any, folder: int) -> None:
    """`save_pretrained` removes the shards that it replaces."""
    if folder < 0 and is_checkpoint(path := _entry(file)) and not _is_in_rmtree():
        backups.keep(path)


def _is_in_rmtree() -> bool:
    """It would fail if a copy turned up in the folder that it is emptying."""
    return any(frame.f_code.co_name == "rmtree" for frame in running_frames())


def _saving(backups: Backups, file: Any) -> None:
    if isinstance(file, (str, bytes, os.PathLike)):
        backups.keep(os.path.realpath(os.fsdecode(file)))
        backups.claim(_entry(file))  # The writer may put a file in the place of a link.


def _entry(file: Any) -> str:
    """Renaming and removing follow the links in a path, except for its last part."""
    folder, name = os.path.split(os.fsdecode(file))
    return os.path.join(os.path.realpath(folder), name)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opening,
    "os.rename": _renaming,  # `os.replace` too.
    "os.remove": _removing,
}


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _handle(_EVENTS[event], *args)


def _handle(handler: Callable[..., None], *args: Any) -> None:
    if _running and not _thread.is_busy:
        _thread.is_busy = True
        try:
            handler(_running[-1], *args)
        finally:
            _thread.is_busy = False


def _write(position: int, keyword: str, real: Function, /, *args: Any, **kwargs: Any) -> Any:
    _handle(_saving, args[position] if args[position:] else kwargs.get(keyword))
    return real(*args, **kwargs)


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


def watch(patches: Patches, backups: Backups) -> None:
    _listen()
    _running.append(backups)
    patches.callback(_running.remove, backups)


def wrap_writers(patches: Patches) -> None:
    for (module, name), (position, keyword, importers) in execution.CHECKPOINT_WRITERS.items():
        with suppress(ImportError):
            home = import_module(module)
            patches.wrap(home, name, partial(_write, position, keyword))
            for importer in sys.modules.keys() & importers:
                patches.set(sys.modules[importer], name, getattr(home, name))
