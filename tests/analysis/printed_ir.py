"""The printed form of the IR."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from devlint.ir.code import FunctionCode, ModuleCode


def show(module: ModuleCode) -> str:
    return "\n".join(_function(module, each) for each in module.functions if each.ops)


def _function(module: ModuleCode, code: FunctionCode) -> str:
    constants = dict(code.constants)

    def register(given: Any) -> str:
        if isinstance(given, tuple):
            is_keyword = bool(given) and isinstance(given[0], str)
            parts = ", ".join(map(register, given[is_keyword:]))
            return f"{given[0] or '**'}={parts}" if is_keyword else f"({parts})"
        if given is None or given >= 0:
            return "**" if given is None else f"%{given}"
        return code.slots[~given] or repr(constants[given])

    owner = "" if code.owner is None else f"{module.classes[code.owner].name}."
    parameters = ", ".join(each.name for each in code.parameters)
    lines, ends = [f"{owner}{code.name or '<module>'}({parameters})"], list[int]()
    for index, op in enumerate(code.ops):
        ends, shown = [end for end in ends if end > index], [type(op).__name__]
        for field in fields(op):
            given, kind = getattr(op, field.name), str(field.type)
            if "Register" in kind and given != ():
                shown.append(register(given))
            elif given not in ((), "") and field.name != "slot":
                shown.append(f"@{given}" if "Index" in kind else str(given))
        lines.append(f"{index:3} {'  ' * len(ends)}{' '.join(shown)}")
        ends += [op.end] if hasattr(op, "end") else []
    return "\n".join(lines) + "\n"
