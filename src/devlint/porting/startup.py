"""What a program does before it may ask for a GPU, and what importing a file sets off.

CUDA reads `CUDA_VISIBLE_DEVICES` at the first question, and can't be used in a child that is
forked after it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from devlint import ir
from devlint.ir.order import Block
from devlint.knowledge import operations, porting, training
from devlint.project import roles
from devlint.project.symbols import Class, Function, Module


def settings_in(function: Function) -> list[int]:
    """The operations that may set `CUDA_VISIBLE_DEVICES`."""
    ops, name = function.code.ops, porting.VISIBLE_DEVICES
    slots = (slot for slot, text in function.code.constants if text == name)
    found = [at for slot in slots for at in function.users.get(slot, ())]
    found += [at for at, op in function.ops(ir.Call) if name in dict(op.keywords)]
    writes = (at for at in found if not isinstance(ops[at], (ir.Item, ir.Compare)))
    return [at for at in writes if ir.member(ops[at]) not in ("get", "getenv")]


def forbids_asking_on_import(module: Module, family: Sequence[Module]) -> bool:
    """Whether these files fork, or set the visible devices late, outside `module`'s top level."""
    for each in family:
        after_imports, in_function = each.remember(_late_settings, partial(_late_settings, each))
        if in_function or (after_imports and each is not module):
            return True
    if any(each.mentioning(*training.START_METHODS) for each in family):
        return False
    return any(m.mentioning(*porting.FORKING) and m.mentioning(*operations.SENDING) for m in family)


def _late_settings(module: Module) -> tuple[bool, bool]:
    """Whether it sets the visible devices after its imports, and whether in a function."""
    top, *functions = module.functions()
    first = min((at for at, _ in module.code.own_imports), default=0)
    after_imports = any(at >= first for at in settings_in(top))
    return after_imports, any(map(settings_in, functions))


def statement_end(top: Function, at: int) -> int:
    """Where the outermost block around an operation ends."""
    heads = ((top.op(block.head), block) for block in top.order.blocks(at))
    return max([at, *(op.end if isinstance(op, ir.If) else block.end for op, block in heads)])


def calls_project(top: Function, at: int) -> bool:
    op = top.op(at)
    callee = top.module.resolve(top.callee(op)) if isinstance(op, ir.Call) else None
    return isinstance(callee, Function | Class)


def may_run_before(top: Function, end: int, function: Function) -> bool:
    """Whether the top level may get to a function of its file before this operation."""
    module, found = top.module, list[Function]()
    named = {top.callee(op).partition(".")[0] for at, op in top.ops(ir.Call) if at < end}
    named.update(op.name for at, op in top.ops(ir.Global) if at < end)
    pending = sorted(named)
    for name in pending:
        symbol = module.resolve(name) if name in module.code.names else None
        known = symbol.ancestors if isinstance(symbol, Class) else ()
        new = [symbol] if isinstance(symbol, Function) else [m for c in known for m in c.methods]
        found += new
        for each in roles.reachable(f for f in new if f.module is module):
            pending += sorted({*each.code.mentions} - named)
            named.update(each.code.mentions)
    return function.outermost in found


def is_main(top: Function, block: Block) -> bool:
    op = top.op(block.head)
    return isinstance(op, ir.If) and "__name__" in map(top.path, top.subtree(op.test))


def is_under_main(top: Function, at: int) -> bool:
    return any(is_main(top, block) for block in top.order.blocks(at))


def always_runs(function: Function, at: int) -> bool:
    """Whether it is in no branch or loop but `if __name__ == "__main__":`."""
    return all(is_main(function, block) for block in function.order.blocks(at))


def acts(module: Module) -> bool:
    """Whether its top level has a loop, or a call that is made for its effect, as a script does."""
    top = module.function(0)
    return bool(top.ops(ir.Loop)) or any(at not in top.users for at, _ in top.ops(ir.Call))
