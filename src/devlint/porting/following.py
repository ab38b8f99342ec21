"""Finds a tensor, a model or a variable near a site whose device it can take."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.facts import MAY_BE_NOTICED, Definition, Device
from devlint.flow.transfer import symbols
from devlint.flow.values import Origin, Tag, Value, leaves
from devlint.ir.code import operands
from devlint.knowledge import names, operations, porting
from devlint.porting import arguments, choices, startup, switches
from devlint.project import bindings, loading
from devlint.project.symbols import Function
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.grading import mismatches
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.tracing import Point, Trace, guards


def device(trace: Trace, site: Site, placed: Origin | None) -> Device | None:
    """`placed` is the origin of the value that the site puts on its device."""
    point, user = site.point, site.function.user(site.point.at)
    moved = spelling.moved_variable(point.to(user or 0) if site.form == "literal" else point)
    met = moves.device_at_birth(trace, placed, moved) if placed else None
    if placed and met and _is_misleading(trace, point, placed, met):
        met = None
    if site.gpu not in ("", "0"):  # The code chose its GPU, which only a sure meeting outranks.
        is_sure = placed and met and not met.doubt and moves.always_fails(trace, placed)
        return met if is_sure else variable(trace, site)
    if met and not met.doubt:
        return met
    if site.gpu == "" and (tested := tested_tensor(trace, point, moved)):
        return tested
    if site.gpu == "" and (compared := _tested_device(point)):
        return compared
    if met and point.phase == "model":
        return (_own_parameters(point, moved) if met.code.startswith("next(") else None) or met
    # Outside a model, a network doesn't go to its input, nor a batch to `next(...).device`.
    is_direct = placed and not any(each.opaque for each in mismatches(trace, placed))
    found = variable(trace, site) or (met if met and is_direct and "(" not in met.code else None)
    births = trace.births(placed) if placed else [point]
    guesses = filter(None, _likely(trace, site, placed, moved))
    usable = (each for each in guesses if all(spelling.is_bound(p, each.code) for p in births))
    return found or next(usable, None) or (placed and _attribute_met(trace, point, placed))


def _attribute_met(trace: Trace, point: Point, placed: Origin) -> Device | None:
    """`self.table.device`, where the value goes on to be combined with `self.table`."""
    function = point.function
    for use in (each for each in trace.uses(placed, "beside") if each.point.frame is point.frame):
        for register in operands(use.point.op):
            path, value = function.path(register), use.point.value(register)
            is_own = function.own_attributes([path]) and not bindings.in_function(function, path)
            if is_own and value.is_tensor and value.rank and value.has_basis("chosen"):
                if value.follows_device and not value.origins:
                    return Device(f"{path}.device", f"`{path}` may not be on the current GPU")
    return None


def is_move_needless(site: Site, found: Device | None) -> bool:
    """`self.lstm(x)[0].cuda()` is on the model's device already, so it follows only an input."""
    point, function = site.point, site.function
    inputs = (each.name for each in function.code.parameters[function.takes_receiver :])
    if found and (not found.doubt or found.code.partition(".")[0] in inputs):
        return False
    if site.form != "method" or site.gpu != "" or point.phase != "model":
        return False
    value = point.value(point.call.callee)
    is_weight = function.own_attributes([function.path(point.call.callee)])
    is_computed = value.is_tensor and not (is_weight or value.path or value.is_from_unseen_code)
    is_elsewhere = any(each.cause != "cuda" for each in value.origins)
    return is_computed and value.follows_device and value.has_basis("owner") and not is_elsewhere


def _is_misleading(trace: Trace, point: Point, placed: Origin, met: Device) -> bool:
    """Whether what the value meets may be on the CPU in a run that works.

    That goes for 0-dim tensors, and for weights that some caller hasn't moved yet.
    """
    if all(value.rank == 0 for each in mismatches(trace, placed) for _, value in each.others):
        return True
    is_own = point.function.outermost.own_attributes([met.code.removeprefix("next(")])
    may_work = met.doubt or trace.uses(placed, "returned", "stored")
    return bool(is_own and may_work) and _runs_before_move(trace, point.function.outermost)


def _runs_before_move(trace: Trace, method: Function) -> bool:
    for caller, receiver in trace.callers.arguments((method, 0)):
        is_building = caller.phase == "building" and not _moves_own_parts(caller.function)
        if is_building or (receiver.kind == "module" and receiver.cpu_origins):
            return True
    return False


def tested_tensor(trace: Trace, point: Point, moved: str) -> Device | None:
    """The device of the tensor whose `is_cuda` leads here."""
    for test, holds in guards.gpu_tests(point):
        name = guards.asked_tensor(trace, point.function, test)
        if holds and name and name != moved and not _is_rebound(point, name, test):
            return Device(f"{name}.device", f"`{name}` may be on another GPU than the current one")
    return None


def _tested_device(point: Point) -> Device | None:
    """The `device` of `if device.type == "cuda":`, which may be the CPU on any machine."""
    for test, holds in guards.gpu_tests(point):
        compared = guards.compared_with_cuda(point.function, test) or ""
        code = compared.removesuffix(".type")
        if holds and code != compared and not _is_rebound(point, code, test):
            return Device(code, f"`{code}` may not be the current GPU")
    return None


def _is_rebound(point: Point, name: str, test: int) -> bool:
    function = point.function
    start = test if test >= 0 else function.sole_bindings.get(test) or 0
    binds = (op for op in function.code.ops[start : point.at] if isinstance(op, ir.Bind))
    return any(function.path(op.slot) == name.partition(".")[0] for op in binds)


def variable(trace: Trace, site: Site) -> Device | None:
    """A device that the function, its object or its file has chosen already."""
    found = sorted(chosen_devices(trace, site.point), key=lambda each: bool(_doubt(*each)))
    suitable = filter(None, (_if_suitable(trace, site, *each) for each in found))
    return next(suitable, None) or (_setting(trace, site.point) if site.gpu == "" else None)


def _setting(trace: Trace, point: Point) -> Device | None:
    """`args.device`, if the function is given settings that it or its class uses that way."""
    function = point.function
    methods = [function, *(function.owner.methods if function.owner else ())]
    for name in (each.name for each in function.code.parameters if names.is_settings(each.name)):
        paths = (f"{name}.device", f"self.{name}.device")
        is_used = any(switches.is_used_as_device(f, path) for f in methods for path in paths)
        is_kept = not (point.is_default or function.bound.get(point.slot(name)))
        is_read = any(path.startswith(f"{name}.") for path in function.code.slots)
        if is_used and is_kept and is_read and not bindings.in_function(function, paths[0]):
            if not choices.is_other_option(trace, paths[0]):
                return Device(paths[0], f"`{paths[0]}` may not be the current GPU", True)
    return None


def chosen_devices(trace: Trace, point: Point) -> Iterator[tuple[str, Value]]:
    found = chain(spelling.devices(trace, point), _script_devices(trace, point))
    for name, value in () if point.is_default else found:
        is_literal = all(origin.cause == "cuda" for origin in value.origins)
        if value.anchors and is_literal and not (value.doubtful or value.on_cpu):
            if all(anchor.basis == "chosen" for anchor in value.anchors):
                yield name, value


def _script_devices(trace: Trace, point: Point) -> Iterator[tuple[str, Value]]:
    """The global devices that a script, which nothing imports, sets before this function runs."""
    module, function = point.function.module, point.function
    top = trace.solver.summary(module.function(0))
    for name in map(top.function.path, top.device_slots if function.index else ()):
        found = bindings.of_path(top.function, name)
        is_global = "." not in name and not function.hides(name)
        if len(found) != 1 or not is_global or name in symbols.changes_of(module):
            continue
        at, is_imported = found[0].at, loading.importers(trace.project, module) != []
        is_sure = startup.always_runs(top.function, at)
        if is_sure and not (is_imported or startup.may_run_before(top.function, at, function)):
            value = top.value(found[0].op.slot, at + 1)
            yield name, value._replace(ref=None, data=Tag.SCRIPT_GLOBAL)


def _if_suitable(trace: Trace, site: Site, name: str, value: Value) -> Device | None:
    function, gpu = site.function, choices.gpu_of(value)
    wanted = function.path(site.number) or None if site.gpu is None else site.gpu
    is_unknown = gpu is None and wanted == "" and not any(a.named for a in value.anchors)
    is_global = not site.point.slot(name) and "." not in name
    users = map(function.op, function.users.get(site.point.at, ()))
    is_set_here = any(isinstance(op, ir.Bind) and function.path(op.slot) == name for op in users)
    if not (is_unknown or choices.is_same_gpu(trace, gpu, wanted)) or is_set_here:
        return None
    if is_global and choices.is_scripted(trace, site.point):
        return None
    if choices.may_be_meant_for_cpu(trace, value, name):
        return None
    return Device(name, _doubt(name, value) or MAY_BE_NOTICED, not value.exact)


def _doubt(name: str, value: Value) -> str:
    if value.origins or not choices.is_automatic(value):
        return f"`{name}` may not be the current GPU"
    is_late = value.data is Tag.SCRIPT_GLOBAL
    return f"code that imports the file may not find `{name}` set" if is_late else ""


def _likely(trace: Trace, site: Site, placed: Origin | None, moved: str) -> Iterator[Device | None]:
    """The devices of the model and of the function's arguments, the likeliest first."""
    point, method, in_model = site.point, site.function.outermost, site.point.phase == "model"
    if point.phase in ("building", "data") or point.is_default:
        return
    # A layer's output is where its input was, and that reads better than one of its weights.
    made = point.value(point.call.callee).roots if site.form == "method" else []
    for value, found in (
        spelling.arguments(point, moved) if any(r.basis == "owner" for r in made) else ()
    ):
        yield found if any(root in made for root in value.roots) else None
    # Outside `forward`, what is stored may be made before the model is moved.
    is_stored = not in_model and (placed is None or trace.uses(placed, "stored"))
    if not (_moves_own_parts(method) or is_stored or _runs_before_move(trace, method)):
        yield spelling.live(trace, point)
        yield spelling.own_result(point, moved) if in_model else None
        yield spelling.own_weights(trace, point)
        yield _own_parameters(point, moved) if in_model else None
    if not _moves_arguments(point):
        for value, found in spelling.arguments(point, moved):
            if _is_placed(trace, point, value):
                yield found


def _own_parameters(point: Point, moved: str) -> Device | None:
    """`next(self.parameters(), x).device`, which leaves `x` alone where there are no weights.

    That is so in a layer without any, and in a replica of `DataParallel`.
    """
    function, owner = point.function, point.function.owner
    if not (moved and owner and function.takes_self):
        return None
    called = arguments.methods_called_on(function, ~0)
    if not _is_fed(point, ~0, {name for name in called if not owner.method(name)}):
        return None
    code = f"next({function.path(~0)}.parameters(), {moved}).device"
    return Device(code, "the model's first parameter is a guess at what to follow")


def _moves_own_parts(method: Function) -> bool:
    """As `self.encoder.cuda()` does."""
    sent = (f"{path}." for path, how in method.code.changes if how in operations.SENDING)
    return bool(method.own_attributes(sent))


def _moves_arguments(point: Point) -> bool:
    """If one of its arguments arrives on the CPU, the others may do so too."""
    calls = (op for op in point.function.calls(porting.MOVING_METHODS) if op.method)
    values = (point.frame.summary.value(op.callee, point.at) for op in calls)
    return any(value.has_basis("input") and not value.origins for value in values)


def _is_placed(trace: Trace, point: Point, value: Value) -> bool:
    """Whether an argument is the first input of a model, or each caller has sent it to a GPU."""
    path, function = value.path, point.function
    if value.kind == "device":
        return not choices.may_be_meant_for_cpu(trace, value, "")
    if not path or path.function is not function:
        return False
    given = [each for _, each in trace.callers.arguments((function, path.parameter))]
    if given and all(map(trace.callers.is_sent_to_gpu, given)):
        return True
    return point.phase == "model" and path.parameter == function.takes_receiver


def model_device(trace: Trace, point: Point) -> Device | None:
    """A new local variable with the device of the model that the function feeds."""
    function, summary = point.function, point.frame.summary
    if summary.phase != "other" or "device" in function.code.slots or point.is_default:
        return None
    for number, parameter in enumerate(function.code.parameters):
        methods = arguments.methods_called_on(function, ~number)
        is_module = methods & operations.OF_MODULES or "module" in parameter.types
        is_changed = methods & operations.MOVES or bindings.in_function(function, parameter.name)
        is_given = is_module and not is_changed and not summary.defaults[number]
        if is_given and _is_fed(point, ~number, {"", "forward"}):
            source = f"next({parameter.name}.parameters()).device"
            doubt = f"it takes the device of `{parameter.name}`'s first parameter"
            start = trace.span(point.to(function.code.start))
            return Device("device", doubt, False, Definition("local", "device", source, start))
    return None


def _is_fed(point: Point, slot: int, methods: set[str]) -> bool:
    """Whether the function calls one of these with something that it has sent to CUDA."""
    function, summary = point.function, point.frame.summary
    for at in function.users.get(slot, ()):
        op = function.op(at)
        if isinstance(op, ir.Call) and op.callee == slot and op.method in methods:
            given = (summary.value(each, at) for each in op.given)
            origins = (o for value in given for leaf in leaves(value) for o in leaf.origins)
            if any(each.cause == "cuda" and each.function is function for each in origins):
                return True
    return False
