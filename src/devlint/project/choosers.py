"""Recognises a function that picks the machine's best device, as a port's `get_device` does."""

from __future__ import annotations

from devlint import ir
from devlint.project.symbols import Function, Module

_CANDIDATES = (ir.Gpu(~0), ir.Device("mps"), ir.Device("cpu"))


def is_chooser(function: Function) -> bool:
    """Whether it takes only an optional GPU, and gives that or MPS or the CPU as a device."""
    code = function.code
    if not code.names_accelerator or len(code.parameters) != 1 or code.decorators or function.owner:
        return False
    is_optional = function.constants.get(code.parameters[0].default or 0, 0) is None
    is_plain = "is_available" in code.mentions and "print" not in code.mentions
    results = (function.spelling(op.value) for _, op in function.ops(ir.Return))
    is_exact = all(each.endswith(".device") or each in code.mentions for each in results)
    return is_optional and is_plain and is_exact and all(op in code.ops for op in _CANDIDATES)


def chooser_in(module: Module) -> Function | None:
    return next(filter(is_chooser, module.mentioning("is_available")), None)


def setter_of(chooser: Function) -> Function | None:
    """The `set_device` beside it, which assigns a global that it reads."""
    read = {(name, "=") for name in chooser.code.mentions}
    others = (each for each in chooser.module.functions()[1:] if len(each.code.parameters) == 1)
    return next((each for each in others if not read.isdisjoint(each.code.changes)), None)


def called_at(function: Function, register: int) -> Function | None:
    """The chooser that an operation calls, if it calls one."""
    name = function.spelling(register)
    found = function.module.resolve(name) if name.endswith("_device") else None
    return found if isinstance(found, Function) and is_chooser(found) else None
