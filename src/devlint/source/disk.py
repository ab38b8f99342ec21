"""Careful reading and writing of files."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator

from devlint.source import limits
from devlint.source.text import SourceError

unwritten: dict[str, bytes] = {}  # What files would hold, where fixes are yet to be written.


def read(path: str) -> bytes:
    """The content of a regular file. Opening a named pipe would block, so that is refused."""
    if path in unwritten:
        return unwritten[path]
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("Cannot read: not a regular file")
        is_notebook = path.endswith(".ipynb")
        limit = limits.MAX_NOTEBOOK_BYTES if is_notebook else limits.MAX_CHARACTERS
        limits.check_size(status.st_size, limit)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise SourceError(f"Cannot read: {error.strerror}") from None


def exists(path: str) -> bool:
    return path in unwritten or os.path.exists(path)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def state(path: str) -> str:
    """A file's digest, or nothing if it can't be read."""
    try:
        return digest(read(path))
    except SourceError:
        return ""


def write_atomically(path: str, data: bytes, expected: bytes | None = None) -> None:
    """Replace a file whole or not at all, keeping its mode, its owner and symbolic links to it.

    With `expected`, the file is the user's source: it must be writable and still hold those bytes.
    """
    target = os.path.realpath(path)
    status = os.stat(target) if expected is not None or os.path.exists(target) else None
    if status and not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(0, "the file is read-only")
    if status:
        refuse_hard_links(target)
    with replacing(target) as (handle, scratch):
        with open(handle, "wb") as file:
            file.write(data)
            if expected is not None:
                file.flush()
                os.fsync(file.fileno())
        if status and hasattr(os, "chown"):
            with contextlib.suppress(PermissionError):
                os.chown(scratch, status.st_uid, status.st_gid)
        os.chmod(scratch, stat.S_IMODE(status.st_mode) if status else 0o644)
        if expected is not None and state(target) != digest(expected):
            raise OSError(0, "the file changed while it was being edited")


def create(path: str, data: bytes) -> None:
    """Write a new file whole or not at all. Anything that has its name stays, even a link."""
    with open(path, "xb"):
        pass
    try:
        write_atomically(path, data)
    except BaseException:
        os.unlink(path)
        raise


def refuse_hard_links(path: str) -> None:
    """Only writing in place would keep them, and that can leave half a file."""
    if os.stat(path).st_nlink > 1:
        raise OSError(0, "the file has other hard links, which replacing it would break")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[tuple[int, str]]:
    """A private file from `mkstemp`, which then takes this name. A link there isn't followed."""
    import tempfile

    handle, scratch = tempfile.mkstemp(".tmp", ".devlint-", os.path.dirname(path))
    try:
        yield handle, scratch
        os.replace(scratch, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise
