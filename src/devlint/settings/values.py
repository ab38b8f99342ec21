"""The settings of one folder, and what they mean for a file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import Any

from devlint import paths, patterns, rules
from devlint.diagnostic import Target
from devlint.patterns import Patterns
from devlint.settings.selection import Selection, specificity

DEFAULT_EXCLUDE = tuple(
    """.bzr .devlint_cache .direnv .eggs .git .hg .ipynb_checkpoints .mypy_cache .nox .pyenv
    .pytest_cache .ruff_cache .svn .tox .venv .vscode __pycache__ __pypackages__ _build buck-out
    dist node_modules site-packages venv""".split()
)


@dataclass(frozen=True)
class Options:
    """Everything besides source files that one file's findings depend on."""

    codes: tuple[str, ...]
    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()
    show_excused: bool = False
    targets: tuple[Target, ...] = ()  # Empty if they are to be inferred.


@dataclass(frozen=True)
class Settings:
    root: str  # The folder that patterns are relative to.
    selections: tuple[Selection, ...] = ()  # Each outranks those before it.
    # A string is relative to the root. The command line's paths bring their own folder.
    exclude: tuple[str | Patterns, ...] = DEFAULT_EXCLUDE
    extend_exclude: tuple[str | Patterns, ...] = ()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()
    baseline: str | None = None
    targets: tuple[Target, ...] = ()
    fail_on: str = "warning"
    unsafe_fixes: bool = False
    respect_gitignore: bool = True
    force_exclude: bool = False
    show_excused: bool = False  # Only the command line sets it.

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """The rules that run."""
        codes = tuple(c for c in rules.catalogue() if c.startswith(rules.DEFAULT_SELECTION))
        codes += (rules.PORTING,) if "mps" in self.targets else ()
        for selection in self.selections:
            codes = selection.applied(codes)
        return codes

    def options_for(self, path: str) -> Options:
        codes = self.codes
        for pattern, selectors in self.per_file_ignores:
            stack = _stack((pattern.removeprefix("!"),), self._base(os.path.dirname(path)))
            if patterns.covers(stack, path, is_folder=False) != pattern.startswith("!"):
                codes = tuple(code for code in codes if specificity(code, selectors) < 0)
        extensions = self.module_bases, self.device_methods
        return Options(codes, *extensions, self.show_excused, self.targets)

    def exclusions(self, folder: str) -> tuple[Patterns, ...]:
        """The patterns to try on a folder's entries."""
        return _stack((*self.exclude, *self.extend_exclude), self._base(folder))

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        return patterns.covers(self.exclusions(os.path.dirname(path)), path, is_folder)

    def _base(self, folder: str) -> str:
        """Outside the root, only a path's last part can match."""
        return self.root if paths.below(folder, self.root) else folder


@cache
def _stack(given: tuple[str | Patterns, ...], root: str) -> tuple[Patterns, ...]:
    found: list[Patterns] = []
    for is_text, run in groupby(given, lambda each: isinstance(each, str)):
        items: Any = run
        found += [patterns.from_settings(items, root)] if is_text else items
    return tuple(found)
