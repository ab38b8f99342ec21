"""Connects torch's function objects with the names in devlint's tables."""

from __future__ import annotations

from functools import cache
from typing import Any

import torch

from devlint.knowledge import declared, execution
from devlint.knowledge.entries import Operation, Parameter, by_name, operation
from devlint.simulation.mode import Function

_ALL_TENSORS = [Parameter(0, [], "*")]


def find(name: str) -> Any:
    """`name` is relative to `torch`."""
    found: Any = torch
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


@cache
def short(function: Function) -> str:
    """Its name in a message."""
    name = getattr(getattr(function, "overloadpacket", function), "__name__", "torch")
    return execution.SPECIAL_METHODS.get(name, name.lstrip("_"))


def is_torchs(function: Function) -> bool:
    """Whether it is no custom operator, nor a library's function that asks to be overridden."""
    if qualified := _operator_name(function):
        return qualified.startswith("aten::")
    return (getattr(function, "__module__", None) or "torch").partition(".")[0] == "torch"


def works_on_lists(function: Function) -> bool:
    return getattr(function, "__name__", "").startswith(execution.LIST_PREFIXES)


@cache
def entry(function: Function) -> Operation | None:
    if qualified := _operator_name(function):
        return operation("torch", qualified.removeprefix("aten::"))
    if function.__name__ in execution.PRIVATE_OPERATIONS:
        return Operation(function.__name__, _ALL_TENSORS, "Varies", False)
    return _entries().get(function)


def _operator_name(function: Function) -> str:
    """That of one from `torch.ops`."""
    return getattr(getattr(function, "overloadpacket", function), "_qualified_op_name", "")


@cache
def _entries() -> dict[Function, Operation | None]:
    named = [
        (f"{namespace}.{name}{ending}", operation(namespace, name))
        for namespace in declared.OPERATIONS
        for name in by_name(namespace)
        for ending in ("", "_")
    ]
    for special, name in execution.SPECIAL_METHODS.items():
        named.append((f"torch.Tensor.{special}", operation("torch.Tensor", name)))
    return {find(name.removeprefix("torch.")): known for name, known in named}
