"""Internal. Finds, validates and applies settings."""

from __future__ import annotations

import difflib
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from devlint import rules

DEFAULT_EXCLUDE = tuple(
    """.bzr .devlint_cache .direnv .eggs .git .hg .ipynb_checkpoints .mypy_cache .nox .pyenv
    .pytest_cache .ruff_cache .svn .tox .venv .vscode __pycache__ __pypackages__ _build buck-out
    dist node_modules site-packages venv""".split()
)
_FILES = (".devlint.toml", "devlint.toml", "pyproject.toml")
_SELECTORS = ("select", "extend-select", "ignore")
_LISTS = (*_SELECTORS, "exclude", "extend-exclude", "module-bases", "device-methods")
_FLAGS = ("unsafe-fixes", "respect-gitignore", "force-exclude")
_KEYS = (*_LISTS, *_FLAGS, "per-file-ignores", "baseline")


class UsageError(ValueError):
    """A mistake in the settings or the arguments."""


@dataclass(frozen=True)
class Options:
    """Everything besides source files that one file's findings depend on."""

    codes: tuple[str, ...]
    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    root: str  # The folder that patterns are relative to.
    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = DEFAULT_EXCLUDE
    extend_exclude: tuple[str, ...] = ()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()
    baseline: str | None = None
    unsafe_fixes: bool = False
    respect_gitignore: bool = True
    force_exclude: bool = False

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """The rules that run. As in ruff, the more specific selector wins, and `ignore` a tie."""
        chosen = (*(self.select or ()), *self.extend_select, rules.UNREADABLE)

        def is_on(code: str) -> bool:
            wanted, unwanted = _specificity(code, chosen), _specificity(code, self.ignore)
            is_default = self.select is None and code.startswith(rules.DEFAULT_SELECTION)
            return wanted > unwanted or (is_default and unwanted < 0)

        return tuple(filter(is_on, rules.catalogue()))

    def options_for(self, path: str) -> Options:
        codes = self.codes
        for pattern, selectors in self.per_file_ignores:
            if self._matches((pattern.removeprefix("!"),), path) != pattern.startswith("!"):
                codes = tuple(code for code in codes if _specificity(code, selectors) < 0)
        return Options(codes, self.module_bases, self.device_methods)

    def excludes(self, path: str, is_folder: bool = False, by_name: bool = False) -> bool:
        """With `by_name`, a pattern without a slash is tried on the last part of the path alone."""
        patterns = (*self.exclude, *self.extend_exclude)
        if not by_name:
            return self._matches(patterns, path)
        names, globs, paths = _by_kind(patterns)
        name = os.path.basename(path) + "/" * is_folder
        if name.rstrip("/") in names or (globs and _compiled(globs).match_file(name)):
            return True
        return bool(paths) and self._matches(paths, path + "/" * is_folder)

    def _matches(self, patterns: tuple[str, ...], path: str) -> bool:
        prefix = os.path.join(self.root, "")
        relative = path[len(prefix) :] if path.startswith(prefix) else os.path.basename(path)
        own = tuple("/" + p[len(prefix) :] if p.startswith(prefix) else p for p in patterns)
        return bool(_compiled(own).match_file(relative))


@cache
def _by_kind(patterns: tuple[str, ...]) -> tuple[frozenset[str], tuple[str, ...], tuple[str, ...]]:
    paths = tuple(pattern for pattern in patterns if "/" in pattern.rstrip("/"))
    globs = tuple(p for p in patterns if p not in paths and any(c in p for c in "*?[/"))
    return frozenset(patterns), globs, paths


@cache
def _compiled(patterns: tuple[str, ...]) -> Any:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(p[1:] if p.startswith("./") else p for p in patterns)
    except ValueError as error:
        raise UsageError(f"invalid pattern: {error}") from None


def _specificity(code: str, selectors: Iterable[str]) -> int:
    """A selector of a rule's former code counts for it too, but for less than its own."""
    former = rules.FORMER_CODES.get(code, code)
    covering = (s for s in selectors if code.startswith(s) or former.startswith(s))
    return max((2 * len(s) - (not code.startswith(s)) for s in covering), default=-1)


def parse_selectors(given: Iterable[str], where: str) -> tuple[str, ...]:
    """Codes, prefixes of codes, rule names and `ALL`, as prefixes."""
    codes = {name: code for code, name in rules.catalogue().items()}
    found = []
    for selector in given:
        prefix = "" if selector == "ALL" else codes.get(selector, selector)
        is_prefix = prefix.startswith("DEV") and any(c.startswith(prefix) for c in codes.values())
        if not is_prefix and selector != "ALL":
            hint = suggestion(
                selector.upper() if len(selector) < 8 else selector, [*codes, *codes.values()]
            )
            raise UsageError(f"unknown rule `{selector}` in {where}{hint}")
        found.append(prefix)
    return tuple(found)


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(
        word, list(known), n=1, cutoff=0.84 if word[:3] == "DEV" else 0.6
    )
    return f"; did you mean `{close[0]}`?" if close else ""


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
            table = _read(self.config, required=True) or {}
            return self._override(_validate(table, self.config, os.getcwd()))
        for name in _FILES if folder else ():
            path = os.path.join(folder, name)
            if os.path.isfile(path) and (found := _read(path)) is not None:
                return self._override(_validate(found, path, folder))
        if folder != os.path.dirname(folder):
            return self.for_folder(os.path.dirname(folder))
        return self._override(Settings(os.getcwd()))

    def _override(self, settings: Settings) -> Settings:
        given = dict(self.overrides)
        if "select" in given:
            settings = replace(settings, extend_select=(), ignore=())
        wanted = given.get("extend_select", ())
        kept = tuple(each for each in settings.ignore if each not in wanted)
        given["ignore"] = (*kept, *given.get("ignore", ()))
        for key in ("extend_select", "extend_exclude"):
            given[key] = (*getattr(settings, key), *given.get(key, ()))
        return replace(settings, **given)


def _read(path: str, required: bool = False) -> Any:
    """The table of settings, or None for a `pyproject.toml` that has none."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    is_shared = os.path.basename(path) == "pyproject.toml"
    try:
        with open(path, "rb") as file:
            data = file.read()
        if is_shared and not required and b"devlint" not in data:
            return None
        table = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if is_shared or (required and "tool" in table):
        tools = table.get("tool")
        return tools.get("devlint") if isinstance(tools, dict) else None
    return table


def _validate(table: Any, path: str, root: str) -> Settings:
    if not isinstance(table, dict):
        raise UsageError(f"`tool.devlint` in {path} must be a table")
    values: dict[str, Any] = {}
    for key, value in table.items():
        where = f"`{key}` in {path}"
        if key in _LISTS:
            value = _strings(value, where)
            value = parse_selectors(value, where) if key in _SELECTORS else value
        elif key == "per-file-ignores" and isinstance(value, dict):
            value = tuple((k, parse_selectors(_strings(v, where), where)) for k, v in value.items())
        elif key == "baseline" and isinstance(value, str):
            value = os.path.join(os.path.dirname(os.path.abspath(path)), value)
        elif key not in _KEYS:
            raise UsageError(f"unknown setting {where}{suggestion(key, _KEYS)}")
        elif key not in _FLAGS or not isinstance(value, bool):
            kind = {"baseline": "a path", "per-file-ignores": "a table"}.get(key, "true or false")
            raise UsageError(f"{where} must be {kind}")
        values[key.replace("-", "_")] = value
    return Settings(root, **values)


def _strings(value: Any, where: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f"{where} must be a list of strings")
    return tuple(value)
