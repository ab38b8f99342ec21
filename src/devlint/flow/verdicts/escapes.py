"""How a CPU tensor that meets nothing gets to code that may want it on the device."""

from __future__ import annotations

from devlint import ir
from devlint.flow.values import Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import ESCAPES, Seen
from devlint.knowledge import factories, words
from devlint.project import roles
from devlint.project.symbols import Function


def notable(case: Case, origin: Origin) -> list[Seen]:
    found = _from_model(case, origin) or _filled_and_returned(case, origin)
    found = found or _from_helper(case, origin)
    is_excused = found and (case.is_harmless(origin) or case.evidence.is_cpu_test(origin.function))
    return [] if is_excused else found


def _from_model(case: Case, origin: Origin) -> list[Seen]:
    if case.point(origin).scene.summary.phase != "model" or origin.name == "type":
        return []
    first = case.first(origin)
    is_fallback = origin.source and case.point(first).guards()  # As in another file's special case.
    if is_fallback or _is_for_cpu(case, origin) or first.role in ("pinned", "suits cpu", "empty"):
        return []
    if case.point(origin).scene.summary.values[origin.at].rank == 0:
        if not case.seen(origin, "filled"):
            return []  # A scalar works anywhere.
    escapes = (each for each in case.seen(origin, *ESCAPES) if case.is_here(each.point))
    running = (each for each in escapes if each.point.scene.root.summary.phase == "model")
    found = [each for each in running if not case.tracer.is_settled(origin, each.point)]
    if first.role == "host data":  # Lengths, indices and records start on the host, and suit it.
        return [each for each in found if each.effect == "combined" or _feeds_own_part(each)]
    return [
        each for each in found if each.effect != "put away" and _may_be_used(case, origin, each)
    ]


def _is_for_cpu(case: Case, origin: Origin) -> bool:
    """Whether the code moves it, or uses it in a way that only suits the CPU."""
    companions = (each.other for each in case.seen(origin, "companion"))
    is_among_cpu = any(each.cpu_origins or each.on_cpu for each in companions)
    return is_among_cpu or bool(case.seen(origin, "needs cpu", "moved"))


def _feeds_own_part(seen: Seen) -> bool:
    """Whether it is passed to something that a module holds, which is most likely a layer."""
    op, function = seen.point.op, seen.point.function
    if seen.effect != "passed" or not isinstance(op, ir.Call):
        return False
    callee = function.callee(op)
    return callee.count(".") == 1 and bool(function.outermost.own_attributes([callee]))


def _may_be_used(case: Case, origin: Origin, seen: Seen) -> bool:
    if seen.effect != "returned":
        return True
    root = seen.point.scene.root
    if seen.point.scene is not root or not roles.is_entry(root.function, case.solver.extensions):
        return False  # Its callers are followed, and a closure's result is no output.
    # A `forward` that computes with NumPy, as metrics do, returns to the CPU on purpose.
    if all(any(root.function.calls(words(name))) for name in ("cpu", "numpy")):
        return False
    taken = [
        each
        for each in case.seen(origin, "companion", *ESCAPES)
        if each.point.scene.root is not root
    ]
    return not taken or any(
        not isinstance(each.point.op, (ir.Item, ir.StoreItem)) for each in taken
    )


def _filled_and_returned(case: Case, origin: Origin) -> list[Seen]:
    """Copying GPU values into a CPU buffer is legal, but leaves the result on the CPU."""
    returns = [s for s in case.seen(origin, "returned") if s.point.function is origin.function]
    if not returns or case.seen(origin, "needs cpu", "moved") or origin.role == "pinned":
        return []
    # A plain function's buffer is as often an image or a table that is meant for the host.
    is_meant = case.point(origin).scene.summary.phase == "model" or _gives_tensor(origin.function)
    sources = (each.other for each in fills(case, origin))
    is_shown = any(is_meant or case.evidence.is_sent_to_gpu(each) for each in sources)
    is_filled = is_shown and not case.is_staging(origin)
    return returns if is_filled and not case.evidence.prepares_data(origin.function) else []


def _from_helper(case: Case, origin: Origin) -> list[Seen]:
    """A helper's new result, where the helper's own code shows a device for it to follow."""
    point, function = case.point(origin), origin.function
    is_made_here = origin.source is None and origin.role not in ("pinned", "suits cpu", "omitted")
    if (
        point.scene.summary.phase != "other"
        or not is_made_here
        or not isinstance(point.op, ir.Call)
    ):
        return []
    returns = [each for each in case.seen(origin, "returned") if each.point.function is function]
    if not returns:
        return []
    follows_argument = origin.role != "host data" and _copies_dtype(case, point)
    is_beside = origin.name in factories.SIZED and any(
        _has_argument(case, each) for each in returns
    )
    if not (_ignores_device(function) or follows_argument or is_beside):
        return []
    return [] if _is_for_cpu(case, origin) or case.evidence.prepares_data(function) else returns


def _has_argument(case: Case, result: Seen) -> bool:
    """Whether an argument that may be on a GPU is returned beside it."""
    parts = (each for each in result.operand.value.items if each.path and each.follows_device)
    return any(case.evidence.may_be_on_gpu(each) for each in parts)


def _ignores_device(function: Function) -> bool:
    """Whether it takes a device, and does nothing with it."""
    slots = [~at for at, each in enumerate(function.code.parameters) if each.name == "device"]
    return bool(slots) and slots[0] not in function.users and not function.code.closures


def _copies_dtype(case: Case, creation: Point) -> bool:
    """Whether it is given the dtype of an argument that may be on a GPU."""
    function, given = creation.function, dict(creation.call.keywords).get("dtype")
    op = function.op(function.sole_bindings.get(given or 0) or given)
    if not isinstance(op, ir.Attribute) or op.name != "dtype":
        return False
    source = creation.value(op.holder)
    is_argument = source.is_tensor and source.follows_device and not source.has_basis("owner")
    return is_argument and case.evidence.may_be_on_gpu(source)


def _gives_tensor(function: Function) -> bool:
    return function.code.returns.rpartition(".")[2] == "Tensor"


def fills(case: Case, origin: Origin) -> list[Seen]:
    found = (each for each in case.seen(origin, "filled") if not each.point.scene.is_called)
    return [each for each in found if case.evidence.may_be_on_gpu(each.other)]
