"""Copies a checkpoint from before the run, when the run is about to destroy it."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from io import FileIO
from itertools import count
from typing import NamedTuple

from devlint.knowledge import execution
from devlint.simulation import sites
from devlint.simulation.json_lines import JsonLines

_CLAIMS, _NOTES = "written", "backups.jsonl"
_HEAD_BYTES = 512


class Backup(NamedTuple):
    original: str
    copy: str | None
    obstacle: str | None = None  # Why there is no copy. The original was then left alone.


class BackupError(OSError):
    """It is no `PermissionError`, as fsspec takes that for success if the file exists."""


class Backups:
    """A run *claims* the paths that it writes, in a folder that its processes share.

    Times of modification wouldn't do, as a real training run may be writing checkpoints too.
    Paths are given with their links resolved.
    """

    def __init__(self, folder: str) -> None:
        self._claims, self._notes = os.path.join(folder, _CLAIMS), os.path.join(folder, _NOTES)
        self._late_claims: set[str] = set()  # Those of a process that outlives the folder.

    def create(self) -> None:
        os.mkdir(self._claims)
        FileIO(self._notes, "x").close()

    def made(self) -> list[Backup]:
        return [*dict.fromkeys(Backup(*each) for each in JsonLines(self._notes).take())]

    def is_claimed(self, path: str) -> bool:
        return path in self._late_claims or os.path.exists(self._marker(path))

    def claim(self, path: str) -> bool:
        """Whether nobody had yet."""
        try:
            FileIO(self._marker(path), "x").close()
        except FileExistsError:
            return False
        except OSError:
            self._late_claims.add(path)
        return True

    def disclaim(self, path: str) -> None:
        self._late_claims.discard(path)
        with suppress(OSError):
            os.unlink(self._marker(path))

    def keep(self, path: str) -> None:
        """Claims a path, after copying the file there unless the run made it."""
        if self.is_claimed(path) or not _has_data(path):
            self.claim(path)
            return
        try:
            copy = _copy_beside(path)
        except OSError as error:
            if self.is_claimed(path):  # Another process has kept it meanwhile.
                return
            self._note(Backup(path, None, error.strerror))
            raise BackupError(
                f"devlint can't keep a copy of {path} ({error.strerror}), so it stays as it is"
            ) from None
        # No process writes before there is a claim, so the first to claim has a whole copy.
        if self.claim(path):
            self._note(Backup(path, copy))
        else:
            os.unlink(copy)

    def _marker(self, path: str) -> str:
        return os.path.join(self._claims, hashlib.sha256(os.fsencode(path)).hexdigest())

    def _note(self, backup: Backup) -> None:
        with suppress(OSError):
            JsonLines(self._notes).append(backup)


def is_checkpoint(path: str) -> bool:
    if not _has_data(path) or os.path.basename(os.path.dirname(path)) in sites.INSTALLED:
        return False  # A `.pth` file there is pip's.
    if path.lower().endswith(execution.CHECKPOINT_SUFFIXES):
        return True
    with suppress(OSError), FileIO(path) as file:
        head = file.read(_HEAD_BYTES)
        return any(
            head.startswith(start, offset) and mark in head
            for offset, start, mark in execution.CHECKPOINT_SIGNATURES
        )
    return False


def _has_data(path: str) -> bool:
    """Links, pipes and devices have none of their own."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def _copy_beside(path: str) -> str:
    """The name's ending is new, so that a program's search for `*.pt` doesn't find it."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    for number in count(1):
        copy = f"{path}.before-devlint-{number}"
        with suppress(FileExistsError):
            os.close(os.open(copy, os.O_CREAT | os.O_EXCL, mode | stat.S_IWUSR))
            break
    try:
        shutil.copyfile(path, copy)
    except BaseException:
        os.unlink(copy)
        raise
    with suppress(OSError):  # Some file systems have no modes or times to set.
        shutil.copystat(path, copy)
    return copy
