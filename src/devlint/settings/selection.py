"""Which rules run, and for which machines."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from devlint import rules
from devlint.diagnostic import TARGETS, Target
from devlint.settings.errors import UsageError, suggestion


@dataclass(frozen=True)
class Selection:
    """The rules that a settings file, or the command line, asks for."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def applied(self, before: tuple[str, ...]) -> tuple[str, ...]:
        """As in ruff, the more specific selector wins, and `ignore` a tie.

        A rule that no selector covers stays as it was, unless `select` starts afresh.
        """
        chosen = (*(self.select or ()), *self.extend_select)

        def is_on(code: str) -> bool:
            wanted, unwanted = specificity(code, chosen), specificity(code, self.ignore)
            if code == rules.UNREADABLE:  # Only its own code turns it off.
                was_on = code in before or self.select is not None or code in chosen
                return was_on and code not in self.ignore
            return wanted > unwanted or (unwanted < 0 and self.select is None and code in before)

        return tuple(filter(is_on, rules.catalogue()))


def take_selection(values: dict[str, Any]) -> Selection:
    """Removes its settings from the others."""
    names = [each.name for each in fields(Selection)]
    return Selection(**{name: values.pop(name) for name in names if name in values})


def specificity(code: str, selectors: Iterable[str]) -> int:
    """The length of the longest selector that covers a rule, or -1."""
    return max((len(each) for each in selectors if code.startswith(each)), default=-1)


def parse_targets(given: Iterable[str], where: str) -> tuple[Target, ...]:
    named, valid = [*given], ", ".join(TARGETS)
    for each in (each for each in named if each not in TARGETS):
        raise UsageError(f"unknown target `{each}` in {where}; the targets are {valid}")
    if not named:
        raise UsageError(f"{where} needs at least one of {valid}")
    return tuple(each for each in TARGETS if each in named)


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
