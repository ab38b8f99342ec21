"""Reads the notation of `declared`, for the analysis and for the simulation."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from devlint.knowledge import declared
from devlint.knowledge import operations as ops

_MARKS = "?~=^+*"


class Parameter(NamedTuple):
    position: int | None
    names: list[str]
    marks: str

    @property
    def is_lenient(self) -> bool:
        return "?" in self.marks or "~" in self.marks or "^" in self.marks


class Operation(NamedTuple):
    """An entry of `knowledge.declared`, which explains the marks and results."""

    name: str  # Without the underscore of an in-place form.
    parameters: list[Parameter]  # The tensors that share a device.
    result: str
    is_arithmetic: bool  # It broadcasts any number of numbers and tensors.


@cache
def by_name(namespace: str) -> dict[str, str]:
    groups = (each.partition(":") for each in declared.OPERATIONS[namespace].split(";"))
    return {name: entry for names, _, entry in groups for name in names.split()}


@cache
def operation(namespace: str, name: str) -> Operation | None:
    base, entries = name.removesuffix("_"), by_name(namespace)
    if not (entry := entries.get(name) or entries.get(base)):
        return None
    *words, _, result = entry.split()
    parameters = []
    for at, word in enumerate(words):
        if (names := word.rstrip(_MARKS)) not in ("-", "/"):
            position = None if "/" in words[:at] else at
            parameters.append(Parameter(position, names.split("|"), word[len(names) :]))
    is_arithmetic = result == "Pointwise" and all("?" in each.marks for each in parameters)
    return Operation(base, parameters, result, is_arithmetic and base not in ops.FAMILIES)
