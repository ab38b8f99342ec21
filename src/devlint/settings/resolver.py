"""Finds the settings that hold for a file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from devlint.settings import files
from devlint.settings.selection import take_selection
from devlint.settings.values import Settings


@dataclass
class Resolver:
    """Gives each folder its nearest settings, with the command line's on top."""

    config: str | None = None
    isolated: bool = False
    overrides: Mapping[str, Any] = field(default_factory=dict)
    _by_folder: dict[str, Settings] = field(default_factory=dict)

    def for_file(self, path: str) -> Settings:
        return self.for_folder(os.path.dirname(path))

    def for_folder(self, folder: str) -> Settings:
        key = "" if self.config or self.isolated else folder
        if key not in self._by_folder:
            self._by_folder[key] = self._find(key)
        return self._by_folder[key]

    def _find(self, folder: str) -> Settings:
        if self.config:
            table = files.read(self.config, required=True) or {}
            return self._override(files.validate(table, self.config, os.getcwd()))
        for name in files.NAMES if folder else ():
            path = os.path.join(folder, name)
            if os.path.isfile(path) and (found := files.read(path)) is not None:
                return self._override(files.validate(found, path, folder))
        if folder != os.path.dirname(folder):
            return self.for_folder(os.path.dirname(folder))
        return self._override(Settings(os.getcwd()))

    def _override(self, settings: Settings) -> Settings:
        given = dict(self.overrides)
        given["selections"] = (*settings.selections, take_selection(given))
        given["extend_exclude"] = (*settings.extend_exclude, *given.get("extend_exclude", ()))
        return replace(settings, **given)
