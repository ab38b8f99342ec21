"""Reads and validates a settings file."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

from devlint import patterns
from devlint.settings.errors import UsageError, suggestion
from devlint.settings.selection import parse_selectors, parse_targets, take_selection
from devlint.settings.values import Settings

NAMES = (".devlint.toml", "devlint.toml", "pyproject.toml")
_SELECTORS = ("select", "extend-select", "ignore")
_PATTERNS = ("exclude", "extend-exclude")
_LISTS = (*_SELECTORS, *_PATTERNS, "module-bases", "device-methods", "targets")
_FLAGS = ("unsafe-fixes", "respect-gitignore", "force-exclude")
SEVERITIES = ("error", "warning")
_KINDS = {"baseline": "a path", "per-file-ignores": "a table", "fail-on": '"error" or "warning"'}
_KEYS = (*_LISTS, *_FLAGS, *_KINDS)


def read(path: str, required: bool = False) -> Any:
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


def validate(table: Any, path: str, root: str) -> Settings:
    if not isinstance(table, dict):
        raise UsageError(f"`tool.devlint` in {path} must be a table")
    values: dict[str, Any] = {}
    for key, value in table.items():
        where = f"`{key}` in {path}"
        if key in _LISTS:
            value = _strings(value, where)
            value = parse_selectors(value, where) if key in _SELECTORS else value
            value = parse_targets(value, where) if key == "targets" else value
            check_patterns(value if key in _PATTERNS else (), where)
        elif key == "per-file-ignores" and isinstance(value, dict):
            check_patterns(value, where)
            value = tuple((k, parse_selectors(_strings(v, where), where)) for k, v in value.items())
        elif key == "baseline" and isinstance(value, str):
            value = os.path.join(os.path.dirname(os.path.abspath(path)), value)
        elif key not in _KEYS:
            raise UsageError(f"unknown setting {where}{suggestion(key, _KEYS)}")
        elif not (
            value in SEVERITIES if key == "fail-on" else key in _FLAGS and type(value) is bool
        ):
            raise UsageError(f"{where} must be {_KINDS.get(key, 'true or false')}")
        values[key.replace("-", "_")] = value
    return Settings(root, (take_selection(values),), **values)


def _strings(value: Any, where: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f"{where} must be a list of strings")
    return tuple(value)


def check_patterns(given: Iterable[str], where: str) -> None:
    for pattern in given:
        if not all(map(patterns.is_valid, patterns.expanded(pattern))):
            raise UsageError(f"invalid pattern `{pattern}` in {where}")
