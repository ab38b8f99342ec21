"""Branches, loops and exits. Each handler returns the index of the operation to go on with."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from devlint import ir
from devlint.flow.joins import join, mapping, sequence
from devlint.flow.substitution import decide
from devlint.flow.transfer.conditions import assume
from devlint.flow.transfer.frame import Changes, Frame
from devlint.flow.values import NONE, UNBOUND, UNKNOWN, Value, widenings
from devlint.knowledge import ecosystem

# A loop gets a second pass to see what the first one carried over. Deeper ones don't.
_MAX_REPEATED_LOOPS = 3
_Block = tuple[int, int]  # The start and end of a range of operations.


def _alternatives(
    frame: Frame, blocks: Sequence[_Block], test: int | None = None, results: Sequence[int] = ()
) -> list[Value]:
    """Run each block from the same state, and join the ones that go on."""
    context, outcomes, values = frame.context, [], list[Value]()
    known = None if test is None else decide(frame.registers[test], "true", None)
    for number, (start, end) in enumerate(blocks):
        if known == bool(number):
            continue
        mark, frame.live, frame.context = frame.mark(), True, context
        if test is None:
            frame.enter(context)
        else:
            assume(frame, test, not number)
        if start < end:
            frame.solver.run(frame, start, end)
        if frame.live:
            outcomes.append(frame.changes_since(mark))
            values += [frame.registers[results[number]]] if results else ()
            last = frame.context
        frame.roll_back(mark)
    frame.merge(outcomes)
    frame.live = bool(outcomes)
    # After an early exit, what guarded the other side holds for the rest of the block.
    frame.enter(last if len(outcomes) == 1 else context)
    return values


def branch(frame: Frame, op: ir.If | ir.Choose) -> int:
    at, results = frame.at, op.results if isinstance(op, ir.Choose) else ()
    blocks = ((at + 1, op.otherwise), (op.otherwise, op.end))
    values = _alternatives(frame, blocks, op.test, results)
    if results:
        frame.registers[at] = reduce(frame.either, values) if values else UNKNOWN
    return op.end


def either(frame: Frame, op: ir.Either) -> int:
    _alternatives(frame, [*zip(op.starts, (*op.starts[1:], op.end), strict=True)])
    return op.end


def _scoped(frame: Frame, op: ir.And | ir.Or | ir.Collect) -> Value:
    """The `b` of `a and b`, or a comprehension's element. Its guards and variables end with it."""
    context, mark = frame.context, frame.mark()
    if not isinstance(op, ir.Collect):
        assume(frame, op.left, isinstance(op, ir.And))
    frame.solver.run(frame, frame.at + 1, op.end)
    value = frame.registers[op.element if isinstance(op, ir.Collect) else op.right]
    frame.roll_back(mark)
    frame.enter(context)
    return value


def short_circuit(frame: Frame, op: ir.And | ir.Or) -> int:
    at, is_and = frame.at, isinstance(op, ir.And)
    left = result = frame.registers[op.left]
    known = decide(left, "true", None)
    if known is None or known == is_and:
        right = result = _scoped(frame, op)
        if known is None and right.kind != "flag":
            sure = left if is_and or not left.doubtful else left._replace(doubtful=False)
            result = frame.either(sure, right)
        result = left if left.kind == "flag" else result
        result = result._replace(exact=False) if result.kind == "flag" else result
    frame.registers[at] = result
    return op.end


def collect(frame: Frame, op: ir.Collect) -> int:
    at, kind = frame.at, op.kind
    item = _scoped(frame, op)
    frame.registers[at] = mapping([item]) if kind == "dict" else sequence([item], False, data=kind)
    return op.end


def assertion(frame: Frame, op: ir.Assume) -> int:
    assume(frame, op.test, True)
    return frame.at + 1


def loop(frame: Frame, op: ir.Loop) -> int:
    at, end, context, summary = frame.at, op.end, frame.context, frame.summary
    history, contexts, registers = len(summary.history), len(summary.contexts), frame.registers
    entering: Changes = {}
    for is_first in (True, False):
        mark, exits = frame.mark(), list[Changes]()
        frame.loops.append((mark, exits))
        frame.solver.run(frame, at + 1, end)
        completed = [frame.changes_since(mark)] if frame.live else []
        exits += completed
        frame.loops.pop()
        frame.roll_back(mark)
        before = {s: registers[s] for each in exits for s in each if registers[s] is not UNBOUND}
        entering = before if is_first else entering
        frame.merge([{}, *exits])
        frame.live = True
        frame.enter(context)
        if not is_first or all(_state(old) == _state(registers[s]) for s, old in before.items()):
            break
        if len(frame.loops) >= _MAX_REPEATED_LOOPS:
            widenings["loop"] += 1
            break
        # The second pass takes the first one's place in the history.
        del summary.history[history:], summary.contexts[contexts:]
        summary.history += [(at, *change) for change in frame.changes_since(mark).items()]
        frame.at = at
    _drop_starting_values(frame, entering, completed or exits)
    return end


def _drop_starting_values(frame: Frame, before: Changes, exits: list[Changes]) -> None:
    """A loop is assumed to run, so `h = torch.zeros(n)` is gone if every pass assigns `h`."""
    for slot, old in before.items():
        if old.cpu_origins and all(slot in each for each in exits):
            left = {origin for each in exits for origin in each[slot].origins}
            gone = [each for each in old.origins if each.is_creation and each not in left]
            value = frame.registers[slot]
            kept = tuple(each for each in value.origins if each not in gone)
            frame.set(slot, value._replace(origins=kept))


def _state(value: Value) -> object:
    """What must change for another pass to find something new."""
    if value.items and value.is_container:
        return [*map(_state, value.items)]
    is_decisive = value.kind == "none" or (value.kind == "plain" and not value.doubtful)
    is_placed, constant = value.may_be_placed, is_decisive and (value.kind, value.data)
    return is_placed, is_placed and value.doubtful, value.origins, value.marks, constant


def _within(frame: Frame, end: int, **settings: bool) -> int:
    outer = frame.context
    frame.amend(**settings)
    frame.solver.run(frame, frame.at + 1, end)
    frame.amend(**{name: getattr(outer, name) for name in settings})
    return end


def managed(frame: Frame, op: ir.With) -> int:
    for register in op.managers:
        value, made = frame.registers[register], frame.function.op(register)
        callee = frame.function.callee_name(made) if isinstance(made, ir.Call) else ""
        is_device = value.kind == "device" and not value.on_cpu
        if is_device or callee in ecosystem.DEFAULT_DEVICE_SCOPES:
            return _within(frame, op.end, default_device=True)
    return frame.at + 1


def attempt(frame: Frame, op: ir.Catch) -> int:
    is_probing = not ecosystem.PROBING_ERRORS.isdisjoint(op.errors)
    return _within(frame, op.end, catches_errors=True) if is_probing else frame.at + 1


def finally_(frame: Frame, op: ir.Finally) -> int:
    frame.solver.run(frame, frame.at + 1, op.start)
    live, frame.live = frame.live, True
    frame.solver.run(frame, op.start, op.end)
    frame.live = frame.live and live
    return op.end


def return_(frame: Frame, op: ir.Return) -> int:
    finish(frame, frame.registers[op.value])
    frame.note("returned", frame.registers[op.value])
    return raise_(frame, op)


def finish(frame: Frame, result: Value = NONE) -> None:
    """Leave the function, with what it has stored so far if it is setting an object up."""
    summary = frame.summary
    summary.results.append((frame.context.tests, result))
    if not (frame.assigned or frame.inherited):
        return
    assigned = {name: frame.registers[slot] for name, (slot, _) in frame.assigned.items() if slot}
    for name, value in (frame.inherited | assigned).items():
        if value is not UNBOUND:
            summary.stores[name] = join(summary.stores.get(name, value), value)


def raise_(frame: Frame, op: ir.Op) -> int:
    frame.live = False
    return frame.at + 1


def leave(frame: Frame, op: ir.Op) -> int:
    for mark, exits in frame.loops[-1:]:
        exits.append(frame.changes_since(mark))
    return raise_(frame, op)
