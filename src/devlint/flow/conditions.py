"""What a test tells us about the code that it guards."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import libcst as cst

from devlint.flow.frame import Frame, Guard
from devlint.flow.values import ARRAY, NONE, PLAIN, UNKNOWN, Kind, Value, anchored, derive
from devlint.source.tree import code_of, dotted

_GPU_WORD = re.compile(r"cuda|gpu", re.IGNORECASE)
_NO_GPU_WORD = re.compile(r"(?:no|disable)_?(?:cuda|gpu)|(?:^|[._])cpu(?:_only)?$", re.IGNORECASE)
_TENSOR_TYPE = re.compile(r"\b(?:\w*Tensor|Variable|Parameter)\b")


def flag(with_gpu: bool, subject: Value = UNKNOWN) -> Value:
    """A test whose truth is `with_gpu` when a GPU is in use."""
    return Value(Kind.FLAG, items=(subject,), data=with_gpu)


def constant(data: object) -> Value:
    return Value(Kind.PLAIN, rank=0, data=data)


def truth(value: Value) -> bool | None:
    """The truth of a constant, or None."""
    if value.doubtful:
        return None
    if value.kind is Kind.NONE:
        return False
    return value.data if value.kind is Kind.PLAIN and type(value.data) is bool else None


def is_none(value: Value) -> bool | None:
    if value.kind is Kind.NONE:
        return True
    return None if value.doubtful or value.kind not in (Kind.TENSOR, Kind.DEVICE) else False


def either(
    frame: Frame, test: cst.BaseExpression, then: Callable[[], None], otherwise: Callable[[], None]
) -> None:
    """Run both sides of a test from the same state, and join the ones that go on."""
    known = truth(frame.evaluate(test))

    def side(holds: bool, run: Callable[[], None]) -> Callable[[], None]:
        def guarded() -> None:
            assume(frame, test, holds)
            run()

        return guarded

    sides = [(True, then), (False, otherwise)]
    alternatives(frame, [side(holds, run) for holds, run in sides if known in (None, holds)])


def alternatives(frame: Frame, branches: Sequence[Callable[[], None]]) -> None:
    scope, guards = frame.scope, frame.guards
    outcomes = []
    for run in branches:
        mark = scope.mark()
        frame.live, frame.guards = True, guards
        run()
        if frame.live:
            outcomes.append((scope.changes_since(mark), frame.guards))
        scope.roll_back(mark)
    scope.merge([changes for changes, _ in outcomes])
    frame.live = bool(outcomes)
    # After an early exit, what guarded the other side holds for the rest of the block.
    frame.guards = outcomes[0][1][-12:] if len(outcomes) == 1 else guards


def assume(frame: Frame, test: cst.BaseExpression, holds: bool) -> None:
    """Narrow the variables that the test is about, and note it as a guard."""
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        assume(frame, test.expression, not holds)
        return
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.And) == holds:
        assume(frame, test.left, holds)
        assume(frame, test.right, holds)
        return
    value = frame.values.get(test, UNKNOWN)
    with_gpu = value.data if value.kind is Kind.FLAG else _named_for_gpu(test)
    subject = value.items[0] if value.kind is Kind.FLAG and value.items else UNKNOWN
    gpu = None if with_gpu is None else with_gpu == holds
    frame.guards += (Guard(test, holds, gpu, subject),)
    if isinstance(test, cst.Comparison) and dotted(test.comparisons[0].comparator) == "None":
        present = isinstance(test.comparisons[0].operator, cst.IsNot | cst.NotEqual) == holds
        _narrow(frame, test.left, lambda old: _if_present(old) if present else _if_absent(old))
    elif isinstance(test, cst.Comparison) and _says_same_device(test, holds):
        for side in (test.left, test.comparisons[0].comparator):
            if isinstance(side, cst.Attribute):
                _narrow(frame, side.value, _without_cpu_origins)
    elif isinstance(test, cst.Call) and test.args:
        name = (dotted(test.func) or "").rpartition(".")[2]
        if name in ("is_tensor", "is_torch_tensor", "isinstance"):
            types = code_of(test.args[-1].value) if name == "isinstance" else "Tensor"
            _narrow(frame, test.args[0].value, lambda old: _of_type(old, types, holds))


def _says_same_device(test: cst.Comparison, holds: bool) -> bool:
    target = test.comparisons[0]
    is_about_devices = all(
        (dotted(s) or "").endswith("device") for s in (test.left, target.comparator)
    )
    return is_about_devices and isinstance(target.operator, cst.Equal | cst.Is) == holds


def _without_cpu_origins(value: Value) -> Value:
    return value._replace(origins=()) if value.kind is Kind.TENSOR and value.cpu_origins else value


def _named_for_gpu(test: cst.BaseExpression) -> bool | None:
    """Settings such as `args.cuda`, `use_gpu` and `n_gpus > 0` say what they are by name."""
    if isinstance(test, cst.BooleanOperation):
        left = _named_for_gpu(test.left)
        return _named_for_gpu(test.right) if left is None else left
    if isinstance(test, cst.Comparison):
        found = _named_for_gpu(test.left)
        target = test.comparisons[0]
        if found is None:
            return None
        absent = code_of(target.comparator) in ("None", "0", "-1", "False")
        denies = absent and isinstance(target.operator, cst.Is | cst.Equal | cst.LessThan)
        return found != denies
    name = dotted(test.func if isinstance(test, cst.Call) else test)
    if name is None and isinstance(test, cst.Subscript):
        name = code_of(test)
    if name and _NO_GPU_WORD.search(name):
        return False
    return True if name and _GPU_WORD.search(name) else None


def _narrow(frame: Frame, node: cst.BaseExpression, change: Callable[[Value], Value]) -> None:
    name, old = dotted(node), frame.values.get(node)
    if name and old is not None:
        old = frame.scope.values.get(name, old)
        new = change(old)
        if new != old and "." in name:
            frame.remember(name, new)
        elif new != old:
            frame.scope.set(name, new)


def _if_present(value: Value) -> Value:
    return value._replace(doubtful=False) if value.kind is not Kind.UNKNOWN or value.ref else value


def _if_absent(value: Value) -> Value:
    return value if value.kind is Kind.NONE else NONE


def _of_type(value: Value, types: str, holds: bool) -> Value:
    names_tensor = _TENSOR_TYPE.search(types) is not None
    only_tensor = names_tensor and not re.search(r"[,|]", types)
    if value.kind is Kind.UNKNOWN and value.ref and not (holds and only_tensor):
        # Its uses say nothing about the other side of the test.
        value = value._replace(ref=None, doubtful=True)
    if value.kind not in (Kind.UNKNOWN, Kind.TENSOR):
        return value
    if not holds and names_tensor:
        # It may still be a container of tensors, which its uses will show.
        rest = anchored(derive(value.anchors)) if value.follows_device else UNKNOWN
        return rest._replace(marks=value.marks, moved=value.origins, rank=None)
    if not holds:
        return value
    if only_tensor:
        return value._replace(kind=Kind.TENSOR, doubtful=False, ref=None)
    if "ndarray" in types and not names_tensor:
        return ARRAY
    return PLAIN if re.fullmatch(r"(?:int|float|bool|str|[(),| ])+", types) else value
