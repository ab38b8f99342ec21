"""How each form of site is written for a given device, or gets other devices to fall back on.

`torch.FloatTensor(x)` is made on the CPU and then moved, as `x` may be a size or data.
"""

from __future__ import annotations

from devlint import ir
from devlint.facts import Device, Repair, Rewrite, RewriteForm
from devlint.ir.order import Block
from devlint.knowledge import porting
from devlint.porting import arguments
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.cuda import sites, tensor_types
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import Point, Trace, guards

# A factory that has one of these, or `**options`, can't simply be given `device=`.
_BLOCKING_KEYWORDS = frozenset({"device", "out", "pin_memory", "requires_grad", ""})
_MPS = Device("", "a Mac runs it on MPS, and not on the CPU")


def for_device(trace: Trace, site: Site, device: Device) -> Repair:
    at = trace.span(site.point)
    if site.form in ("method", "following"):
        return _move(trace, site, device)
    if site.form == "constructor":
        return _constructor(trace, site, _as_legacy(device))
    if site.form == "cast":
        return (Rewrite(at, "cast", device, porting.TENSOR_TYPES[site.name]),)
    if site.form == "default type":
        return (Rewrite(at, "default", device),)
    if site.form == "omitted":
        return (Rewrite(at, "argument", device, site.name),)
    if sites.gets_index(site.function, site.point.at):
        return (Rewrite(at, "type", device),) if not device.may_be_text else ()
    if not site.wants_text:
        return (Rewrite(at, "replace", device),)
    is_kind = site.gpu == "" and not (device.may_be_text or device.code.endswith((".device", ")")))
    return (Rewrite(at, "type" if is_kind else "text", device),)


def without_move(trace: Trace, site: Site) -> Repair:
    """`out = out.cuda()` goes whole, and any other `.cuda()` leaves its receiver."""
    function, point = site.function, site.point
    user, nothing = function.consumer(point.at), Device("", "the layer may be meant for the CPU")
    if isinstance(user, ir.Bind) and user.slot == point.call.callee:
        return (Rewrite(trace.span(point.to(function.user(point.at) or 0)), "remove", nothing),)
    return (Rewrite(trace.span(point), "unmove", nothing),)


def _move(trace: Trace, site: Site, device: Device) -> Repair:
    point, at = site.point, trace.span(site.point)
    if mapping := arguments.as_map_location(site):
        index = spelling.code_of(site.function, site.number or 0) if device.takes_index else ""
        whole = device._replace(code=f"{device.code}({index})" if index else device.code)
        return (Rewrite(trace.span(trace.point(*mapping)), "replace", whole),)
    if device.takes_index:
        return (Rewrite(at, "indexed move", device),)
    made = _creation(trace, point.to(point.call.callee), device)
    if made and all(name == "non_blocking" for name, _ in point.call.keywords):
        return (*made, Rewrite(at, "unmove", device))
    return (Rewrite(at, "move", device),)


def _constructor(trace: Trace, site: Site, device: Device) -> Repair:
    point, function = site.point, site.function
    form, user = tensor_types.construction(point), function.user(point.at)
    op = function.op(user)
    is_output = isinstance(op, ir.Call) and dict(op.keywords) == {"out": point.at}
    if user is not None and is_output and form == "sized":
        if bindings.qualified(function, user).removeprefix("torch.") in porting.EXACT_FACTORIES:
            dtype = porting.TENSOR_TYPES[site.name]
            return (Rewrite(trace.span(point.to(user)), "creation", device, dtype),)
    return (Rewrite(trace.span(point), form, device, site.name),) if form else ()


def _creation(trace: Trace, point: Point, device: Device) -> Repair:
    """Has a new tensor made on the device at once, where that gives it the same values."""
    function, op = point.function, point.function.op(point.at)
    if not isinstance(op, ir.Call) or _BLOCKING_KEYWORDS.intersection(dict(op.keywords)):
        return ()
    name = bindings.qualified(function, point.at)
    if name in porting.WRAPPERS and len(op.arguments) == 1:
        return _creation(trace, point.to(op.arguments[0]), device)
    if not name and op.method in porting.EXACT_METHODS:
        inner = point.to(op.callee)
        is_double = isinstance(function.op(op.callee), ir.Call) and _may_be_double(inner)
        return () if is_double else _creation(trace, inner, device)
    short, at = name.removeprefix("torch."), trace.span(point)
    if short == "Tensor" or short in porting.TENSOR_TYPES:
        form = tensor_types.construction(point)
        is_known = form == "sized" or (form == "filled" and short != "Tensor")
        is_alias = bindings.of_path(function, function.callee(op))
        is_rewritable = is_known and not is_alias
        return (Rewrite(at, form, _as_legacy(device), short),) if form and is_rewritable else ()
    constants = map(function.constants.get, op.arguments)
    has_steps = short == "arange" and float in map(type, constants)
    is_exact = short in porting.EXACT_FACTORIES and name != short and not has_steps
    return (Rewrite(at, "creation", device),) if is_exact else ()


def _as_legacy(device: Device) -> Device:
    return device._replace(doubt=device.doubt or "a legacy constructor takes sizes as well as data")


def _may_be_double(point: Point) -> bool:
    """Such a tensor has to be cast before it goes to MPS."""
    is_wrapped = point.function.callee_name(point.call) in ("tensor", "as_tensor")
    if is_wrapped and point.result.dtype is None:  # An array may hold doubles, unlike a list.
        return not any(point.value(n).kind == "sequence" for n in point.call.arguments[:1])
    return point.result.dtype == "double"


def merged(trace: Trace, site: Site, device: Device, head: int | None) -> Repair:
    """For `x = x.cuda()` straight after the factory that makes `x`, or alone in an `if` there."""
    if site.form not in ("method", "following") or device.takes_index:
        return ()
    function, at, variable = site.function, site.point.at, site.point.call.callee
    if variable >= 0 or function.code.ops[at + 1 : at + 2] != (ir.Bind(variable, at),):
        return ()
    start = function.first_operation(at)
    if head is not None:
        test = function.test(head)
        if head + 1 != start or function.op(head) != ir.If(test, at + 2, at + 2):
            return ()
        start = min(n for n in (head, *function.subtree(test)) if n >= 0)
    before, blocks = function.op(start - 1), function.order.blocks
    if not isinstance(before, ir.Bind) or before.slot != variable:
        return ()
    is_same_block = next(blocks(start - 1), None) is next(blocks(start), None)
    if not is_same_block or function.users.get(before.value) != [start - 1]:
        return ()
    made = _creation(trace, site.point.to(before.value), device)
    return (*made, Rewrite(trace.span(site.point), "remove", device)) if made else ()


def with_fallback(trace: Trace, site: Site, device: Device) -> Repair:
    """The site keeps its device where that exists. An empty `device` stands for all the others."""
    is_name = site.wants_text or sites.gets_index(site.function, site.point.at)
    is_text = site.number is None and (is_name or not device.code)
    point = site.point.to(site.inner or 0) if is_text else site.point
    form: RewriteForm = "fall back as text" if is_text else "fall back"
    return (Rewrite(trace.span(point), form, device, site.kind),)


def instead_of_choice(trace: Trace, site: Site, device: Device) -> Repair:
    """Writes the device in place of all of `"cuda" if x.is_cuda else "cpu"`."""
    function, user = site.function, site.function.user(site.point.at)
    if user is None or not isinstance(function.op(user), ir.Choose):
        return ()
    whole = sites.wrapped(function, user)[0]
    is_bare = whole == user and not isinstance(function.consumer(whole), ir.Call)
    form: RewriteForm = "text" if site.wants_text and is_bare else "replace"
    return (Rewrite(trace.span(site.point.to(whole)), form, device),)


def asks_machine(site: Site) -> bool:
    """Whether a choice depends on there being a GPU, and not on a setting alone."""
    contexts = map(site.point.frame.summary.context, sites.alternatives(site))
    is_overruled = not site.point.context.gpu and any(each.no_gpu for each in contexts)
    return site.kind == "cuda" and ("hardware" in site.point.context.gpu or is_overruled)


def gpu_code(site: Site) -> str | None:
    """The GPU that it names, as the argument of `get_device`. None if that can't be written."""
    function, name = site.function, site.function.op(site.inner)
    index = name.index if isinstance(name, ir.Gpu) else site.number
    if site.gpu is not None or index is None:
        return site.gpu
    op = function.op(index)
    if isinstance(op, ir.Call) and function.callee(op) == "str" and len(op.given) == 1:
        index = op.given[0]
    number = function.constants.get(index)
    return str(number) if type(number) is int else function.path(index) or None


def with_text(function: Function, register: int) -> int:
    """The `str(...)` around a device, or else the device."""
    op = function.consumer(register)
    is_text = isinstance(op, ir.Call) and function.callee(op) == "str"
    return function.users[register][0] if is_text else register


def late_default(trace: Trace, point: Point, device: Device, is_text: bool = False) -> Repair:
    """A parameter's default becomes None, and the function asks for the device when it runs."""
    function = point.function
    name = next((each.name for each in function.code.parameters if each.default == point.at), "")
    device = device._replace(code=f"str({device.code})") if is_text else device
    if not (name and function.name.isidentifier()) or _has_use_for_none(trace, function, name):
        return ()
    return (Rewrite(trace.span(point), "late default", device, name),)


def _has_use_for_none(trace: Trace, function: Function, parameter: str) -> bool:
    """Whether the function tests for None or for truth there, or a caller passes None."""
    number = [each.name for each in function.code.parameters].index(parameter)
    for op in map(function.op, function.users.get(~number, ())):
        is_identity = isinstance(op, ir.Compare) and op.operator in ("Is", "IsNot")
        if is_identity or isinstance(op, (ir.If, ir.Choose, ir.And, ir.Or, ir.Unary)):
            return True
    return any(value.kind == "none" for _, value in trace.callers.arguments((function, number)))


def instead_of_machine_choice(trace: Trace, site: Site, device: Device) -> Repair:
    """Writes the device in place of a whole choice that asks nothing but whether there is CUDA."""
    function, at = site.function, site.point.at
    block, test = next(guards.branches(function, at), (None, 0))
    asked, others = function.negated(test), sites.alternatives(site)
    if block is None or [*map(function.op, others)] != [ir.Device("cpu")]:
        return ()
    if not guards.asks_for_cuda(trace, function, test if asked is None else asked):
        return ()
    head = function.op(block.head)
    if isinstance(head, ir.Choose) and at in head.results:
        if sites.gets_index(function, at):
            return (Rewrite(trace.span(site.point.to(block.head)), "type", device),)
        whole = sites.wrapped(function, block.head)[0]
        form: RewriteForm = "text" if site.wants_text else "replace"
        return (Rewrite(trace.span(site.point.to(whole)), form, device),)
    ops = range(block.head + 1, head.end) if isinstance(head, ir.If) else range(0)
    stores = [n for n in function.assignments if n in ops]
    is_alone = len(stores) == 2 and {*ops} <= {n for s in stores for n in function.subtree(s)}
    targets = {bindings.Binding(function, n).path for n in stores}
    if not is_alone or len(targets) != 1 or "" in targets or function.user(at) not in stores:
        return ()
    value = device._replace(code=f"str({device.code})") if site.wants_text else device
    return (Rewrite(trace.span(site.point), "assign", value, targets.pop()),)


def with_mps(trace: Trace, site: Site, device: Device) -> Repair:
    """Puts MPS before the CPU, on the side of a choice that is taken for want of CUDA.

    If the project has a `device` to call, that takes the CPU's place instead.
    """
    function, others, at = site.function, sites.alternatives(site), site.point.at
    blocks = function.order.blocks
    for block, test in (each for n in (at, *others) for each in guards.branches(function, n)):
        if _cuda_query(trace, function, test):
            # The CPU is on the other side, or is what the variable holds if this side isn't taken.
            opposite = [n for n in others if _is_opposite(site.point.to(n), at, block)]
            outer = [n for n in others if next(blocks(n), None) is block.parent]
            found = opposite or outer * (block is next(blocks(at), None))
            return _mps_before_cpu(trace, site, block, found[0], device) if len(found) == 1 else ()
    return ()


def _is_opposite(other: Point, at: int, block: Block) -> bool:
    """Whether a test leads to it, by a branch or an early return, and not to the site."""
    parts = other.function.subtree(other.function.test(block.head))
    is_tested = any(test in parts for test, _ in other.own_guards())
    return is_tested and (other.at in block) != (at in block)


def _mps_before_cpu(trace: Trace, site: Site, block: Block, cpu: int, device: Device) -> Repair:
    function, frame = site.function, site.point.frame
    test, at = function.test(block.head), trace.span(Point(frame, cpu))
    home, whole, asking = _cuda_query(trace, function, test) or (function, test, test)
    if whole == asking or home.op(whole) == ir.Unary("Not", asking):
        return instead_of_cpu(trace, Point(frame, cpu), device)
    # After `args.cuda = args.cuda and ...`, what the user asked for is lost.
    is_narrowed = whole != test and function.path(test) in map(home.path, home.subtree(whole))
    counts_gpus = any(guards.is_count(trace, home, n) for n in home.sources(whole) if n != asking)
    if home is not function or is_narrowed or counts_gpus:
        return ()
    user = next(n for n in home.subtree(whole) if n in home.users[asking])
    spans = trace.span(Point(frame, whole)), trace.spans(Point(frame, user), asking)[0]
    holds = (block.start == block.head + 1) == (site.point.at in block)
    return (Rewrite(at, "add mps", _MPS, "", (*spans, holds)),)


def instead_of_cpu(trace: Trace, cpu: Point, device: Device) -> Repair:
    """For a `"cpu"` that is taken where there is no CUDA."""
    if not device.code:
        return (Rewrite(trace.span(cpu), "add mps", _MPS._replace(definition=device.definition)),)
    if sites.gets_index(cpu.function, cpu.at):
        return (Rewrite(trace.span(cpu), "type", device),)
    function, whole = cpu.function, sites.wrapped(cpu.function, cpu.at)[0]
    user = function.user(whole) if isinstance(function.consumer(whole), ir.Choose) else None
    is_text = whole == cpu.at and (user is None or sites.wrapped(function, user)[0] == user)
    return (Rewrite(trace.span(cpu.to(whole)), "text" if is_text else "replace", device),)


def _cuda_query(trace: Trace, function: Function, test: int) -> tuple[Function, int, int] | None:
    """Where a test is written out, its register there, and that of the part that asks for CUDA."""
    if guards.asks_for_cuda(trace, function, test):
        return function, test, test
    home, whole = bindings.expression(trace.project, function, test)
    asking = (n for n in home.subtree(whole) if guards.asks_for_cuda(trace, home, n))
    return next(((home, whole, each) for each in asking), None)
