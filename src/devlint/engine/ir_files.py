"""The cache's IR files: one for each source file, for as long as that exists."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from devlint.engine.store import Store
from devlint.source import disk

_INDEX = "sources.json"  # The source of each, so that no run has to open them all.


def name(source: str) -> str:
    return disk.digest(os.fsencode(source)) + ".ir"


def header(source: str, stamp: str) -> bytes:
    return os.fsencode(f"{source}\0{stamp}\0")


def prune(store: Store, exists: Callable[[str], bool]) -> None:
    """Delete those whose source is gone or unknown, and what a killed run left half written."""
    known: dict[str, str] = json.loads(store.read(_INDEX) or "{}")
    kept = {}
    for each in store.names():
        if each.endswith(".ir") and exists(source := known.get(each) or _source(store, each)):
            kept[each] = source
        elif each.endswith((".ir", ".tmp")):
            store.remove(each)
    if not kept:
        store.remove(_INDEX)
    elif kept != known:
        store.write(_INDEX, json.dumps(kept).encode())


def _source(store: Store, name: str) -> str:
    return os.fsdecode((store.read(name) or b"").partition(b"\0")[0])
