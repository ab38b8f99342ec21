"""A model whose code can't be read at its call may take its inputs wherever they are."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.flow.summary import Does, Same
from devlint.flow.values import Tag, Value, is_parallel
from devlint.knowledge import ecosystem
from devlint.project import loading, usage
from devlint.project.symbols import Class, Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import At, Mismatch, Place, Trace, cached
from devlint.verdicts.tracing.callers import Parameter


@excuse("collated-examples", Strength.HABIT)
def collated_examples(trace: Trace, failure: Mismatch) -> Shown:
    """The user's `collate_fn` may give plain examples, which unseen code turns into tensors."""
    return _is_unseen(failure) and trace.first(failure.origin).role == "collated"


def _is_unseen(failure: Mismatch) -> bool:
    return failure.opaque and all(each.is_from_unseen_code for each in failure.other_values)


@excuse("model-in-library", Strength.HABIT)
def model_in_library(trace: Trace, failure: Mismatch) -> Shown:
    """A library runs a model that can't be read there, and such models often move their inputs.

    Only a batch that is seen to come from a loader or a tokenizer is still reported.
    """
    first, module = trace.first(failure.origin), failure.entry.module
    is_loaded = first.cause == "batch" and first.role in ("loader", "tokenizer")
    if not _is_unseen(failure) or is_loaded or first.cause == "layer" or not first.is_cpu:
        return None
    return not module.has_main and trace.project.is_library(module)


@excuse("known-model", Strength.HABIT)
def known_model(trace: Trace, failure: Mismatch) -> Shown:
    """The model is handed in, and a caller shows what it is. That call is traced instead."""
    point = failure.point
    if not (_is_unseen(failure) and failure.origin.is_cpu) or point.frame.is_called:
        return None
    events = (each for each in point.frame.summary.events if isinstance(each, Same))
    runs = (each for each in events if each.at == point.at and each.form.startswith("run"))
    holder = next((each.strict[0].value.alias for each in runs), None)
    for caller, call in trace.callers.calls(holder.function) if holder and holder.function else ():
        binding = trace.callers.bind(caller, call.callee.function, call.given or ())
        model = holder and binding.lookup(holder)
        if model and model.kind == "module" and _may_take_cpu(trace, failure, model):
            return At(caller.function, call.at)
    return None


def _may_take_cpu(trace: Trace, failure: Mismatch, model: Value) -> bool:
    """A method that can be read needs its first argument, unless it moves that."""
    if (
        is_parallel(model)
        or model.data is Tag.TAKES_CPU
        or (model.cpu_origins and not model.anchors)
    ):
        return True
    call = failure.point.call
    method = type(model.data) is Class and model.known_class.method(call.method or "forward")
    is_first = call.arguments[:1] == (failure.operand.register,)
    return bool(method and (not is_first or _is_moved(trace, (method, 1))))


@excuse("method-moves-it", Strength.HABIT)
def method_moves_it(trace: Trace, failure: Mismatch) -> Shown:
    """The model's class is unknown, and the project has a method of that name which moves the
    argument itself."""
    op, register = failure.point.op, failure.operand.register
    if not (_is_unseen(failure) and failure.origin.is_cpu and isinstance(op, ir.Call)):
        return None
    keyword = next((name for name, each in op.keywords if each == register), "")
    for method in _definitions(trace, op.method, keyword):
        for number, parameter in enumerate(method.code.parameters[1:], 1):
            is_given = register is None or op.argument(number - 1, parameter.name) == register
            if is_given and _is_moved(trace, (method, number)):
                return At(method)
    return None


def _definitions(trace: Trace, name: str, keyword: str) -> Iterator[Function]:
    """Every model has a `forward`, so only a keyword can show which of those is meant."""
    if name and name != "forward":
        classes = usage.classes_defining(trace.project, trace.module, name)
        yield from filter(None, (each.method(name) for each in classes))
    modules = trace.project.holding(trace.module, [f"forward {keyword}"]) if keyword else ()
    methods = (known.method("forward") for module in modules for known in module.classes())
    yield from (m for m in methods if m and keyword in (p.name for p in m.code.parameters))


@cached(recursive=False)
def _is_moved(trace: Trace, parameter: Parameter) -> bool:
    """Whether its function, or one that it is handed to, sends it to some tensor's device."""
    for event in trace.solver.summary(parameter[0].outermost).events:
        if isinstance(event, Does) and event.effect == "moved" and event.other:
            if event.other.anchors and expectations.is_from(parameter, event.operand.value):
                return True
        elif any(_is_moved(trace, each) for each in expectations.passed_on(parameter, event)):
            return True
    return False


@excuse("models-move-inputs", Strength.HABIT)
def models_move_inputs(trace: Trace, failure: Mismatch) -> Shown:
    """The model's class is unknown, and the file uses a model that moves its own input."""
    is_unknown = failure.opaque and all(v.data in (None, Tag.FOREIGN) for v in failure.other_values)
    is_data = failure.origin.is_cpu and not failure.origin.is_creation
    return is_unknown and is_data and _moving_model(trace)


@cached()
def _moving_model(trace: Trace) -> Place | None:
    for module in chain([trace.module], loading.used_by(trace.module)):
        models = (known for known in module.classes() if trace.profile(known).is_module)
        methods = [m for each in models for m in each.methods if m.name in ecosystem.MODEL_METHODS]
        for summary, move in trace.callers.effects(methods, "moved"):
            given = move.operand.value.alias
            if given and given.function is summary.function and given.parameter == 1:
                if move.other and move.other.has_basis("owner", "chosen"):
                    return At(summary.function, move.at)
    return None
