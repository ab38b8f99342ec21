"""Distributions, Pyro, NumPy and its kin, and frameworks that place things themselves."""

from __future__ import annotations

from devlint import ir
from devlint.flow.joins import sequence
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, meetings, project_calls, updates
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, factories
from devlint.flow.values import ARRAY, MANY, NUMBER, UNKNOWN, Dtype, Operand, Tag, Value, leaves
from devlint.knowledge import ecosystem, porting
from devlint.project import roles
from devlint.project.symbols import Class


def model(qualified: str) -> Model | None:
    package, name = qualified.partition(".")[0], qualified.rpartition(".")[2]
    if package in ecosystem.ARRAY_PACKAGES:
        return _array_function
    if qualified in ecosystem.TRAINERS:
        return _trainer
    if qualified in ecosystem.FRAMEWORKS:
        return _framework
    if package == "math":
        return lambda frame, call, _: NUMBER
    if qualified.startswith(ecosystem.DISTRIBUTION_PACKAGES):
        return _distribution if name[:1].isupper() else {"kl_divergence": _divergence}.get(name)
    if qualified.startswith(ecosystem.AUTOGUIDE_PACKAGES) and name.startswith("Auto"):
        return _autoguide
    return _plate if qualified in ecosystem.PLATES else _PYRO.get(qualified)


def _array_function(frame: Frame, call: Call, qualified: str) -> Value:
    package, name = qualified.partition(".")[0], qualified.rpartition(".")[2]
    first, is_split = call.value(0), name in ecosystem.SPLITTING_TENSORS
    is_kept = package == "numpy" and (is_split or name in ecosystem.KEEPING_TENSORS)
    is_kept = is_kept and not first.is_container  # A list of tensors is converted first.
    if is_kept and first.is_tensor:
        made = first.placed_like(rank=MANY if is_split else None)
        return sequence([made], exact=False) if is_split else made
    if not is_kept and name not in ecosystem.NOT_CONVERTING:
        skipped = ecosystem.INTEGERS_AT.get(name) if package == "numpy" else None
        for given in (each for at, each in enumerate(call.positional) if at != skipped):
            for operand in _elements(frame, given) if given.value.is_container else [given]:
                meetings.require_cpu(frame, operand, f"`{package}`")
    if package != "numpy":
        return UNKNOWN
    dtype = _array_dtype(frame, call, qualified)
    if name in ecosystem.ARRAY_MAKERS:
        return ARRAY._replace(dtype=dtype)
    if name in porting.ARRAY_COPIES and first.kind == "sequence":
        return ARRAY._replace(dtype=dtype)
    is_elementwise = first.kind == "array" and name in ecosystem.ARRAY_ELEMENTWISE
    return (first if is_elementwise else ARRAY._replace(rank=None))._replace(dtype=dtype)


def _array_dtype(frame: Frame, call: Call, qualified: str) -> Dtype:
    """Whether a NumPy function gives float64, or "int" for what floats would turn into that."""
    name, is_maker = qualified.rpartition(".")[2], qualified in porting.DOUBLE_MAKERS
    is_copy = name in porting.ARRAY_COPIES
    if qualified in porting.RANDOM_SIZES and not call.get(porting.RANDOM_SIZES[qualified], "size"):
        return None
    if given := call.get(1 if is_copy else porting.DOUBLE_MAKERS.get(qualified), "dtype"):
        return _asked_dtype(given.value)
    if qualified == "numpy.arange" and not (call.options or call.starred or call.values[3:]):
        constants = map(frame.function.constants.get, frame.call.arguments)
        return "double" if float in map(type, constants) else "int"
    if call.options or call.starred or not (is_maker or name in porting.DTYPE_KEEPING):
        return None
    has_float = is_copy and float in map(type, factories.literals(frame, call) or ())
    sources = call.values if name == "meshgrid" else [call.value(0)]  # Each gives one grid.
    given_dtypes = [{v.dtype for v in leaves(each) if v.kind == "array"} for each in sources]
    if is_maker or has_float or all("double" in each for each in given_dtypes):
        return "double"
    is_whole = all({v.dtype for v in leaves(each)} == {"int"} for each in sources)
    if is_whole and all(given_dtypes):
        return "double" if name in porting.FLOATING else "int"
    return None


def _asked_dtype(given: Value) -> Dtype:
    return "double" if type(given.data) is str and given.data in porting.DOUBLES else None


def array_method(call: Call, array: Value, name: str) -> Value:
    kept = array.dtype if name in porting.DTYPE_KEEPING else None
    dtype = _asked_dtype(call.value(0)) if name == "astype" else kept
    return ARRAY._replace(rank=None, dtype=dtype)


def _elements(frame: Frame, container: Operand) -> list[Operand]:
    """The `a` and `b` of `np.array([a, b])`, each of which is converted whatever its rank."""
    op, items = frame.function.op(container.register), container.value.items
    given = Operand(op.element, items[0]) if isinstance(op, ir.Collect) and items else container
    return [
        Operand(at, value._replace(rank=value.rank or 0) if value.kind == "tensor" else value)
        for at, value in meetings.flatten(frame, [given])
    ]


def _framework(frame: Frame, call: Call, name: str) -> Value | None:
    is_told = not ecosystem.NOT_PLACING_OPTIONS.isdisjoint(call.keywords)
    if is_told or any(each.on_cpu for each in call.everything):
        return None
    return Value(data=ecosystem.FRAMEWORKS[name])


def placed_by_framework(frame: Frame, call: Call, receiver: Value) -> Value:
    """A method that returns its arguments, or something new, on the right device."""
    name = frame.function.path(frame.call.callee).rpartition(".")[2].lstrip("_")
    framework = receiver.text if receiver.data else ecosystem.FRAMEWORK_VARIABLES.get(name, "")
    for each in call.leaves if framework != ecosystem.FABRIC else ():
        frame.note("optimized", each, "placed")  # Fabric leaves an optimizer's state behind.
    is_preparing = frame.call.method in ecosystem.PREPARING.get(framework, ())
    if is_preparing and call.values and len(call.values) == len(call.everything):
        prepared = [_prepared(frame, each) for each in call.positional]
        return sequence(prepared) if prepared[1:] else prepared[0]
    frame.settle(leaf for leaf in call.leaves if leaf.kind != "tensor")
    is_module = receiver.kind == "module"
    return Value(anchors=receiver.anchors) if is_module else Value(data=Tag.PLACED_LOADER)


def _prepared(frame: Frame, given: Operand) -> Value:
    value, place = given.value, Value(anchors=devices.chosen(frame).anchors)
    if value.kind == "tensor" or any(mark.cause == "weights" for mark in value.marks):
        return value
    if value.kind == "module":
        return project_calls.move_module(frame, given, place)
    frame.settle([value])
    place = place if value.kind in ("loader", "unknown") else UNKNOWN
    return place._replace(data=Tag.PLACED_LOADER)


def _trainer(frame: Frame, call: Call, name: str) -> Value:
    meetings.hand_over(frame, call)
    return Value(data=Tag.TRAINER)


def trained(frame: Frame, call: Call, trainer: Value) -> Value | None:
    """`trainer.fit(model)` and its kin leave the model on the CPU, if it is Lightning's trainer."""
    register, given = call.get(0, "model") or Operand(None, UNKNOWN)
    known = given.data if given.kind == "module" else None
    traits = roles.profile(known, frame.solver.extensions).traits if type(known) is Class else ()
    is_sure = trainer.data is Tag.TRAINER
    if not (is_sure or "lightning" in traits):
        return None
    meetings.hand_over(frame, call)
    if given.kind in ("module", "unknown") and not frame.is_self(given):
        is_variable = register is not None and register < 0 and frame.phase == "other"
        is_followed = is_sure and is_variable and given.kind == "module" and frame.makes_cpu_tensors
        origins = (frame.origin("layer", "", "sent back"),) if is_followed else ()
        left = given._replace(anchors=(), origins=origins, on_cpu=is_sure, ref=None, alias=None)
        updates.update(frame, register, left)
    return Value(on_cpu=is_sure)


def _plate(frame: Frame, call: Call, name: str) -> Value:
    if not call.get(1, "size") or call.get(3, "subsample") or call.options:
        return UNKNOWN
    if device := call.keywords.get("device"):
        marks = (frame.origin("placed plate"),)
        return devices.placement(frame, device).placed_like(rank=1)._replace(marks=marks)
    if frame.context.default_device or "use_cuda" in call.keywords:
        return UNKNOWN
    return Value("tensor", origins=(frame.origin("plate"),), rank=1, dtype="int")


def _autoguide(frame: Frame, call: Call, name: str) -> Value:
    guided = call.value(0, "model")
    if guided.kind != "function" or "create_plates" in call.keywords or call.options:
        return UNKNOWN
    made = Value(marks=(frame.origin("autoguide", name.rpartition(".")[2]),))
    frame.note("guided", made, guided.data)
    return made


def _parameter(frame: Frame, call: Call, name: str) -> Value | None:
    given = call.value(1, "init_tensor")
    return given if given.kind == "tensor" else None


def _sample(frame: Frame, call: Call, name: str) -> Value | None:
    given = call.value(1, "fn")
    if given.kind != "distribution":
        return None
    return call.value(None, "obs") if "obs" in call.keywords else given.placed_like(rank=None)


_PYRO: dict[str, Model] = {"pyro.param": _parameter, "pyro.sample": _sample}


def _divergence(frame: Frame, call: Call, name: str) -> Value:
    return meetings.meet(frame, (), call.operands).placed_like(rank=None)


def _distribution(frame: Frame, call: Call, name: str) -> Value:
    given = [each for each in call.operands if each.value.kind != "sequence"]
    met = meetings.meet(frame, (), given)
    dtype = "int" if name.endswith(".Categorical") else None
    tag = Tag.OF_NUMBERS if met.kind == "plain" else None
    return met.placed_like("distribution", met.rank, dtype)._replace(data=tag)


def distribution_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value:
    value = receiver.value
    if name in ("log_prob", "cdf", "icdf"):
        return meetings.meet(frame, (), [receiver, *call.operands]).placed_like(rank=None)
    if name in ("to_event", "expand", "expand_by", "mask"):
        return value
    if name not in ("sample", "rsample"):
        return UNKNOWN
    frame.note("needs cpu", value)  # A seed gives other numbers on a GPU.
    shape = call.value(0, "sample_shape")
    own = None if value.dtype == "int" else value.rank  # A category is one of a dimension.
    rank = MANY if call.everything and not (shape.exact and not shape.items) else own
    if value.data and frame.makes_cpu_tensors:  # Made of numbers, it draws on the CPU.
        return Value("tensor", origins=(frame.origin("factory", name),), rank=rank)
    return value.placed_like(rank=rank)
