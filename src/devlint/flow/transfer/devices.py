"""Devices, and where a tensor goes when it is given one."""

from __future__ import annotations

from devlint import ir
from devlint.flow import paths, values
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import UNKNOWN, Anchor, Cause, DeviceRole, Operand, Origin, Tag, Value
from devlint.knowledge import names, porting
from devlint.project import training_code

HARDWARE = Value(data=Tag.HARDWARE)  # The subject of a test for whether there is a GPU at all.


def chosen(frame: Frame, named: str = "") -> Value:
    """The device that this operation chooses, which is the same in each pass over it."""
    anchor = frame.choose(frame.function.choices.setdefault(frame.at, Anchor("chosen")))
    anchor.named = named
    return Value("device", (anchor,))


def fixed(frame: Frame, cause: Cause, name: str = "") -> Value:
    anchor = frame.choose(Anchor("chosen"))
    anchor.named = name if cause == "cuda" else ""
    return Value("device", (anchor,), (frame.origin(cause, name, "device"),))


def flag(with_gpu: bool, subject: Value = UNKNOWN) -> Value:
    """A test whose truth is `with_gpu` when a GPU is in use."""
    return Value("flag", items=(subject,), data=with_gpu)


def literal(frame: Frame, op: ir.Device) -> Value:
    text, context = op.text, frame.context
    if text.startswith("cpu"):
        return Value("device", on_cpu=True, data=text)
    if text.startswith("cuda") and (not context.gpu or "input" in context.gpu):
        return fixed(frame, "cuda", text)._replace(data=text)
    (anchor,) = chosen(frame, text).anchors
    anchor.flag, is_asked = _deciding_test(frame)
    is_current = is_asked and text in ("cuda", "cuda:0")
    anchor.automatic = is_current if text.startswith("cuda") else context.no_gpu
    return Value("device", (anchor,), data=text)


def _deciding_test(frame: Frame) -> tuple[str, bool]:
    """The `use_gpu` of a sole `if use_gpu:` around this, and whether it is `is_available()`."""
    function, context, tests = frame.function, frame.context, list[int]()
    while context:
        tests += context.guard[:1] if context.guard else ()
        context = context.parent
    tests = [each for each in tests if "__name__" not in map(function.path, function.subtree(each))]
    if len(tests) != 1:
        return "", False
    test = frame.registers[tests[0]]
    return function.path(tests[0]), test.kind == "flag" and test.exact


def numbered(frame: Frame, index: int | None, kind: str = "cuda") -> Value:
    """The device with the index that a register holds."""
    function = frame.function
    spelled = function.constants.get(index or 0, function.path(index))
    made = chosen(frame, f"{kind}:{spelled}")
    made.anchors[0].flag = _deciding_test(frame)[0]
    return made


def best(frame: Frame, gpu: Operand | None) -> Value:
    """The machine's own device: this GPU or the current one, or else MPS, or else the CPU."""
    is_given = gpu is not None and gpu.value.kind != "none"
    (cuda,) = (numbered(frame, gpu.register) if gpu and is_given else chosen(frame, "cuda")).anchors
    other = frame.choose(frame.function.choices.setdefault(~frame.at, Anchor("chosen")))
    other.named, other.automatic, cuda.automatic = "mps", True, cuda.named in ("cuda", "cuda:0")
    return Value("device", (cuda, other), exact=True)


def of(frame: Frame, value: Value) -> Value:
    """`value.device`. A model or an accelerator has the one that was chosen to run on."""
    if (path := value.path) and value.kind == "unknown" and _is_no_tensor(frame, value):
        return Value("device", (paths.extend(frame.paths, path, ("named",), "chosen"),))
    if (path := value.path) and path.basis == "held":  # Code that asks expects a GPU.
        return Value("device", (paths.extend(frame.paths, path, ("device",), "input"),))
    if value.anchors or value.origins or value.on_cpu:
        return Value("device", value.anchors, value.origins, on_cpu=value.on_cpu)
    return Value("device", (Anchor("input"),))


def _is_no_tensor(frame: Frame, holder: Value) -> bool:
    function, op = frame.function, frame.ops[frame.at]
    name = function.path(op.holder) if isinstance(op, ir.Attribute) else ""
    if holder.evidence > values.LIKELY or frame.phase != "other" or not name:
        return False
    return training_code.is_model(function, name) or training_code.has_own_methods(function, name)


def type_of(frame: Frame, device: Value) -> Value:
    """`device.type`, which has lost the index of its GPU."""
    if not device.follows_device or device.origins:
        return Value("device", on_cpu=device.on_cpu)
    if not any(map(_may_have_index, device.anchors)):
        return device._replace(exact=False)
    return fixed(frame, "device type")._replace(items=(device,))


def _may_have_index(anchor: Anchor) -> bool:
    return anchor.has_index and anchor.named not in porting.ACCELERATORS


def subject(value: Value) -> Value:
    """The tensor or device that a comparison with a device name asks about."""
    value = value.items[0] if value.kind == "device" and value.items else value
    return value if value.has_basis("input", "owner") else UNKNOWN


def if_named(frame: Frame, name: str, slot: int, value: Value) -> Value:
    """An unknown value with a name such as `args.device` is a device that the user chose."""
    if not names.is_device(name) or names.is_on_host(name):
        return value
    return assumed(frame, slot, value)


def assumed(frame: Frame, slot: int, value: Value) -> Value:
    """Take an unknown value for a chosen device, from here on."""
    if path := value.path:
        anchor = paths.extend(frame.paths, path, ("named",), "chosen")
        made = values.anchored(anchor, "device", None)
    else:
        made = chosen(frame)
    made = made._replace(doubtful=value.doubtful)
    if slot:
        frame.remember(slot, made)
    return made


def placed_origins(frame: Frame, device: Operand) -> tuple[Origin, ...]:
    """Each use of a fixed device is an origin of its own, at the expression that names it."""
    return tuple(
        frame.origin(each.cause, "", "placed", each, device.register) if each.names_device else each
        for each in device.value.origins
    )


def placement(frame: Frame, device: Operand, is_new: bool = False) -> Value:
    """Where a tensor goes when it is sent to this device, or made on it."""
    value = device.value
    if value.kind != "device" and not (value.kind == "unknown" and value.origins):
        if value.evidence > values.LIKELY:
            return value.placed_like("unknown")
        if value.path is None:
            return _unknown_placement(frame, value, is_new)
        made = Value(anchors=(paths.extend(frame.paths, value.path, ("new",), "held"),))
        frame.note("placed", made)
        return made
    anchors = value.anchors
    if is_new and (path := value.path):
        anchors = (paths.extend(frame.paths, path, ("new",)),)
    made = Value("unknown", anchors, value.origins and placed_origins(frame, device))
    if value.on_cpu:
        return made._replace(on_cpu=True)
    frame.traits.add("places")
    if made.origins or value.alias:
        frame.note("placed", made)
    return made


def _unknown_placement(frame: Frame, device: Value, is_new: bool) -> Value:
    """A number is the index of a GPU, and whatever a factory takes as its `device` is one."""
    is_index = device.kind == "plain" and device.rank == 0
    if not (is_index or (is_new and device.kind in ("unknown", "plain") and not device.anchors)):
        return UNKNOWN
    frame.traits.add("places")
    return Value(anchors=chosen(frame).anchors)


def current_gpu(frame: Frame, form: DeviceRole) -> Value:
    """The placement of a tensor that this operation sends to the current GPU."""
    frame.traits.add("places")
    # Behind `if x.is_cuda`, it is on a GPU only when `x` is.
    anchors = frame.context.asked or (frame.choose(Anchor("chosen")),)
    return Value(anchors=anchors, origins=(frame.origin("cuda", "", form),))
