"""What makes a fix unsafe in the function's own file, or in one that can import the function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from devlint import ir
from devlint.knowledge import operations, safety
from devlint.project import default_devices
from devlint.project.roles import Profile
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.tracing import Trace

T = TypeVar("T")


def of_any_fix(trace: Trace, function: Function) -> str:
    """Why a run that worked may notice any change to the function."""
    if not safety.READING_VARIABLES.isdisjoint(function.code.mentions):
        return "the function looks at its own variables"
    if trace.project_uses("fx"):
        return "the project uses `torch.fx`, whose graph would change"
    return next(filter(None, in_users(trace, function, "interference", _interference)), "")


def in_users(
    trace: Trace, symbol: Function | Class, key: object, find: Callable[[Module], T]
) -> Iterator[T]:
    """What is found in its own file, and in each of those that can name it or its class."""
    if isinstance(symbol, Function):
        symbol = symbol.outermost.owner or symbol.outermost
    for module in trace.project.users(symbol) if symbol.name else [symbol.module]:
        yield module.remember(("safety", key), partial(find, module))


def _interference(module: Module) -> str:
    functions, classes = module.functions(), module.classes()
    if any(each.method("__exit__") for each in classes) or any(map(_handles_failure, functions)):
        return "other code may handle the failure today"
    bases = (base for each in classes for base in each.library_bases)
    if any(map(_patches_torch, functions)) or any(each in safety.OVERRIDING for each in bases):
        return "the project changes what torch's operations do"
    if any(map(default_devices.may_be_set_in, functions)):
        return "it may run under a default device"
    has_meta = any("meta" in each.constants.values() for each in functions)
    return "meta tensors mix with those on any device" if has_meta else ""


def _handles_failure(function: Function) -> bool:
    """Whether it goes on after an error in what may be the project's code."""
    for at, op in enumerate(function.code.ops):
        if isinstance(op, ir.Call) and function.callee_name(op) in safety.CONTAINING_ERRORS:
            return True
        if isinstance(op, (ir.Call, ir.Yield)) and function.order.caught(at) & safety.DEVICE_ERRORS:
            if not isinstance(function.module.resolve(function.spelling(at)), str):
                return True
    return False


def _patches_torch(function: Function) -> bool:
    """As `torch.zeros = ...` and `mock.patch("torch.zeros")` do."""
    paths = [path for path, how in function.code.changes if how == "=" and "." in path]
    targets = (each for op in function.calls(safety.PATCHING) for each in op.arguments[:1])
    paths += [str(function.constants.get(each) or function.path(each)) for each in targets]
    names = (str(function.module.resolve(each) or each) for each in paths)
    return any(f"{name}.".startswith("torch.") and ".backends." not in name for name in names)


def may_have_unseen_callers(trace: Trace, function: Function) -> bool:
    """Whether it, or an instance of its class, is decorated or handed to other code."""
    if not all(each.startswith(safety.PLAIN_DECORATORS) for each in function.code.decorators):
        return True
    if function.owner and _may_be_called_on_self(trace.profile(function.owner), function.name):
        return True
    found = in_users(trace, function, "escaped", lambda module: {*_escaped(trace, module)})
    return any(function in each or function.owner in each for each in found)


def _may_be_called_on_self(profile: Profile, method: str) -> bool:
    """What a base class, or code that is handed `self`, passes to an override isn't followed."""
    return profile.reads is None or any(method in (each.reads or ()) for each in profile.bases)


def _escaped(trace: Trace, module: Module) -> Iterator[Function | Class]:
    for each in module.classes():
        is_wrapped = trace.profile(each).is_module and each.method("__call__")
        yield from each.ancestors if each.code.decorators or each.bases[1:] or is_wrapped else ()
    for function in module.functions():
        summary = trace.solver.finished(function)
        for at, value in enumerate(summary.values[: len(function.code.ops)] if summary else ()):
            known = value.data
            if type(known) is Function and not is_only_run(function, at):
                yield known
            elif type(known) is Class and not is_only_run(function, at, known):
                yield from known.ancestors


def is_only_run(function: Function, register: int, known: Class | None = None) -> bool:
    """Whether the function calls it or reads its attributes, and hands it to nobody."""
    for at in function.users.get(register, ()):
        match function.op(at):
            case ir.Bind(slot, value) if value == register:
                is_sole = function.sole_bindings[slot] == register >= 0
                is_kept = is_sole and not function.shares(function.path(slot))
                is_kept = is_kept and is_only_run(function, slot, known)
            case ir.Discard() | ir.Bind():
                is_kept = True
            case op if ir.base(op) != register:
                is_kept = False
            case ir.Item():
                is_kept = is_only_run(function, at)
            case ir.Call(method=method) if method in operations.CHAINING - {"apply"}:
                is_kept = is_only_run(function, at, known)
            case ir.Call(method=method):
                is_own = known and known.method(method)
                is_kept = not method or method in safety.LAYER_METHODS or bool(is_own)
            case _:  # One of its attributes is read.
                is_kept = True
        if not is_kept:
            return False
    return True
