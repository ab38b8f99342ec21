"""One file for each rule, named like it. It finds candidates, has them graded, and repairs them."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from devlint.facts import Verdict
from devlint.verdicts import excuses  # noqa: F401  It fills the table.
from devlint.verdicts.tracing import Trace


@cache
def by_code() -> dict[str, ModuleType]:
    names = sorted(each.name for each in iter_modules(__path__))
    return {name[:6].upper(): import_module(f"{__name__}.{name}") for name in names}


def run(trace: Trace) -> dict[str, list[Verdict]]:
    """Each rule's verdicts on a file, apart from those that wait for `porting` to repair them."""
    checks = ((code, getattr(each, "check", None)) for code, each in by_code().items())
    return {code: [*check(trace)] if check else [] for code, check in checks}
