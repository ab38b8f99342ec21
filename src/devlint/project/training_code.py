"""What a function's own spelling shows: which variables are models, and which are CPU data."""

from __future__ import annotations

from devlint import ir
from devlint.knowledge import layers, names, operations, training
from devlint.knowledge.entries import operation
from devlint.project.symbols import Function

_USES = training.OF_MODELS | layers.PARALLEL
_IRREGULAR = (
    operations.ONLY_TENSORS
    | operations.ARRAYS_OR_TENSORS
    | operations.CHAINING
    | operations.TO_PYTHON
)


def is_used_as_model(function: Function, path: str) -> bool:
    """Whether `path.eval()`, `DataParallel(path)` or the like is called where that name holds."""
    outer, module = function.outermost, function.module
    if not path or _USES.isdisjoint(module.mentions):
        return False
    users = [function, outer]
    if outer.owner and outer.own_attributes([path]):
        users = [method for each in outer.owner.ancestors for method in each.methods]
    elif not (function.index and function.hides(path.partition(".")[0])):
        users = module.mentioning(*_USES)
        users = [f for f in users if not (f.index and f.hides(path.partition(".")[0]))]
    return any(path in _models(each) for each in users)


def _models(function: Function) -> set[str]:
    def compute() -> set[str]:
        found = set[str]()
        for at, op in function.ops(ir.Call):
            if op.method in training.OF_MODELS and not op.arguments[1:]:
                is_chained = op.method in operations.CHAINING  # As in `self.net = net.eval()`.
                found.update([function.path(op.callee), *targets_of(function, at) * is_chained])
            elif function.callee_name(op) in layers.PARALLEL:
                found.add(function.path(op.argument(0, "module")))
        return found

    return function.module.remember((_models, function), compute)


def is_model(function: Function, path: str) -> bool:
    name = path.rpartition(".")[2]
    return names.is_model(name) or names.is_component(name) or is_used_as_model(function, path)


def has_own_methods(function: Function, path: str) -> bool:
    """Whether it is called, or has a method called that no tensor has, and so isn't a tensor."""
    calls = (op for _, op in function.ops(ir.Call) if path and function.path(op.callee) == path)
    return any(
        op.method not in _IRREGULAR and not operation("torch.Tensor", op.method) for op in calls
    )


def targets_of(function: Function, at: int) -> list[str]:
    """The variables and attributes that a result goes to, as in `net = self.net = build()`."""
    op = function.consumer(at)
    if isinstance(op, ir.Call) and op.callee == at and op.method in operations.CHAINING:
        return targets_of(function, function.user(at) or 0)
    users = map(function.op, function.users.get(at, ()))
    stores = (op for op in users if isinstance(op, (ir.Bind, ir.Store)) and op.value == at)
    return [function.path(op.slot) for op in stores]


def is_send(function: Function, call: ir.Call) -> bool:
    """`x.cuda()` or `x.to(device)`, and not `x.to(dtype)`."""
    given = [*call.arguments[:1], *(register for _, register in call.keywords)]
    spelled = (function.path(each).rpartition(".")[2] for each in given)
    is_named = any(isinstance(function.op(n), (ir.Device, ir.Gpu)) for n in given)
    is_named = is_named and ir.Device("cpu") not in map(function.op, given)
    is_told = is_named or any(map(names.is_device, spelled))
    return call.method == "cuda" or (call.method in operations.SENDING and is_told)


def sends(function: Function) -> bool:
    def compute() -> bool:
        return any(is_send(function, op) for op in function.calls(operations.SENDING))

    return function.module.remember((sends, function), compute)


def runs_on_device(function: Function) -> bool:
    """Whether it is given a device, or it or another method sends something to one."""
    outer = function.outermost
    if any(names.is_device(each.name) for each in outer.code.parameters):
        return True
    return any(map(sends, [function, outer, *(outer.owner.methods if outer.owner else ())]))


def _moved(function: Function) -> list[int]:
    """Where each value that is sent to a device comes from, through `x = x.float()[None]`."""
    found: list[int] = []
    latest: dict[int, int] = {}  # What each register was last computed from.
    for at, op in enumerate(function.code.ops):
        if isinstance(op, ir.Bind):
            latest[op.slot] = latest.get(op.value, op.value)
        elif isinstance(op, ir.Call) and op.method:
            latest[at] = latest.get(op.callee, op.callee)
            found += [latest[at]] * is_send(function, op)
        elif isinstance(op, ir.Item) and _key(function, op) is None:
            latest[at] = latest.get(op.holder, op.holder)
    return found


def _key(function: Function, op: ir.Op) -> object:
    """The `"x"` of `batch["x"]`, or the position in `x, y = batch`."""
    if isinstance(op, ir.Unpack):
        return op.index
    key = function.constants.get(op.indices[0]) if isinstance(op, ir.Item) else None
    return key if type(key) is str else None


def unmoved_parts(function: Function) -> set[int]:
    """Each `batch["y"]` that is left where it is, while `batch["x"]` is sent to a device."""

    def compute() -> set[int]:
        parts = {}
        for at, op in enumerate(function.code.ops):
            if (key := _key(function, op)) is not None:
                whole = op.source if isinstance(op, ir.Unpack) else ir.base(op)
                parts[at] = (function.path(whole) or whole, key)
        sent = parts.keys() & _moved(function)
        moved = {parts[at] for at in sent if not _is_bound_to_model(function, at)}
        followed = {parts[at][0] for at in parts.keys() - sent if _is_followed(function, at)}
        wholes = {whole for whole, _ in moved} - followed
        return {at for at, part in parts.items() if part[0] in wholes and part not in moved}

    return (
        function.module.remember((unmoved_parts, function), compute) if sends(function) else set()
    )


def _is_bound_to_model(function: Function, at: int) -> bool:
    """`net, weights = load()` gives no batch."""
    return any(is_model(function, each) for each in targets_of(function, at))


def _is_followed(function: Function, at: int) -> bool:
    """After `x = record["x"]`, `y.to(x.device)` shows that the record isn't on the CPU."""
    return any(f"{each}.device" in function.code.slots for each in targets_of(function, at))


def moved_parameters(function: Function) -> set[int]:
    """The numbers of those that it sends to a device, apart from its models."""
    slots = (each for each in _moved(function) if -len(function.code.parameters) <= each < 0)
    return {~each for each in slots if not is_model(function, function.path(each))}
