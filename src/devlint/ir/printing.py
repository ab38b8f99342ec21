"""The printed form of the IR, for tests and for people."""

from __future__ import annotations

from typing import Any

from devlint.ir.code import FIELDS, FunctionCode, ModuleCode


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
    for index, (name, *given) in enumerate(code.ops):
        ends = [end for end in ends if end > index]
        fields = dict(zip(FIELDS[name].split(), given, strict=True))
        shown = [
            register(value)
            if field[0] == "%"
            else f"{field[0]}{value}"
            if field[0] == "@"
            else value
            for field, value in fields.items()
            if field != "slot" and value not in ((), "")
        ]
        lines.append(f"{index:3} {'  ' * len(ends)}{' '.join(map(str, [name, *shown]))}")
        ends += [fields["@end"]] if "@end" in fields else []
    return "\n".join(lines) + "\n"
