"""Internal. One file per rule, named `dev<number>_<rule name>.py`.

The catalogue comes from those file names, so reading it imports neither the rules nor LibCST.
"""

from __future__ import annotations

import os
import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from devlint.rules.base import Rule

UNREADABLE = "DEV000"
UNUSED_SUPPRESSION = "DEV100"
UNMAPPED = "DEV014"
PORTING = "DEV101"
RUN_TIME = "DEV200"
DEFAULT_SELECTION = "DEV0"  # Rules from DEV100 on are opt-in.


@cache
def catalogue() -> dict[str, str]:
    """Each rule's name, by code."""
    files = sorted(os.listdir(os.path.dirname(__file__)))
    found = filter(None, (re.fullmatch(r"(dev\d{3})_(\w+)\.py", name) for name in files))
    return {match[1].upper(): match[2].replace("_", "-") for match in found}


@cache
def load(code: str) -> type[Rule]:
    name = catalogue()[code].replace("-", "_")
    module = import_module(f"{__name__}.{code.lower()}_{name}")
    rule: type[Rule] = getattr(module, name.title().replace("_", ""))
    return rule


def explanation(code: str) -> str:
    """A rule's docstring. Its first line is a summary."""
    import ast

    name = catalogue()[code].replace("-", "_")
    path = os.path.join(os.path.dirname(__file__), f"{code.lower()}_{name}.py")
    with open(path, encoding="utf-8") as file:
        tree = ast.parse(file.read())
    rule = next(node for node in tree.body if isinstance(node, ast.ClassDef))
    return ast.get_docstring(rule) or ""
