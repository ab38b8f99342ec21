"""The sentences for where a value lives, and for each origin."""

from __future__ import annotations

from devlint.flow.values import LIKELY, Anchor, Cause, Kind, Origin, Value, leaves

_WITH_DEVICE: tuple[Kind, ...] = (
    "unknown", "tensor", "packed", "distribution", "array", "device", "module", "loader",
    "generator",
)  # fmt: skip
# Where each cause leaves a value, and what happens at its line.
_CAUSES: dict[Cause, tuple[str, str]] = {
    "factory": ("the CPU", "it is made here, with no device"),
    "batch": ("the CPU", "it comes from a loader or a tokenizer, and those give CPU tensors"),
    "plate": ("the CPU", "this plate has no device"),
    "attribute": ("the CPU", "it is kept in a plain attribute, which a move leaves behind"),
    "layer": ("the CPU", "it is built here, and starts on the CPU"),
    "listed layers": ("the CPU", "it is kept in a plain container, which a move leaves behind"),
    "discarded move": ("the CPU", "the result of this move is dropped"),
    "brought back": ("the CPU", "it is brought to the CPU here"),
    "generator": ("the CPU", "this generator is made for the CPU"),
    "cuda": ("a GPU that the code names", "CUDA is hard-coded here"),
    "device type": ("the current device of its type", "`.type` drops the device's index"),
    "captured": ("the device that `__init__` stored", "the device is stored here, once"),
    "early": ("the device that the module had while it was built", "that is read here"),
    "missing": ("a device that is never defined", "the class has no such attribute"),
    "placed attribute": ("the device that `__init__` chose", "it is placed here, once"),
}


def has_device(value: Value) -> bool:
    return value.kind in _WITH_DEVICE


def is_unknown(value: Value) -> bool:
    return has_device(value) and not _places(value)


def followed(value: Value) -> list[Anchor]:
    """The devices that it shares. A tensor that is sent to a fixed device is described by that."""
    is_fixed = value.kind == "array" or not all(each.is_cpu for each in value.origins)
    return [] if is_fixed else [*dict.fromkeys(value.roots)]


def whereabouts(value: Value) -> str:
    """The rest of a sentence that starts with an expression."""
    parts = [each for each in leaves(value) if has_device(each)]
    places = (place for each in parts for place in _places(each) or ["an unknown device"])
    where = ", or ".join(dict.fromkeys(places))
    if not parts:
        return "holds no tensor"
    if value.is_container or value.kind == "loader":
        return f"holds values on {where}"
    if value.kind == "array":
        return "is a NumPy array, on the CPU"
    if value.kind == "device":
        return f"is {where}"
    if value.rank == 0 and value.cpu_origins:
        return f"is on {where}, and has no dimensions, so it goes with any device"
    return f"is on {where}" + ", if it is a tensor" * (value.evidence < LIKELY)


def _places(value: Value) -> list[str]:
    places = [_CAUSES[each.cause][0] for each in value.origins if each.cause in _CAUSES]
    places += ["the CPU"] * (value.on_cpu or value.kind == "array")
    return places + [_device_of(root) for root in followed(value)]


def _device_of(root: Anchor) -> str:
    if root.function:
        is_own = root.basis == "owner"
        return "the module's device" if is_own else f"the device of the caller's `{path_of(root)}`"
    if root.basis == "chosen":
        return "the device that the code chose" + f", such as `{root.named}`" * bool(root.named)
    return "the device of a model or tensor from elsewhere"


def path_of(anchor: Anchor) -> str:
    """Such as `batch["mask"]`."""
    if anchor.function is None:
        return "a chosen device" if anchor.basis == "chosen" else "some input"
    if anchor.parent is None:
        return anchor.function.code.parameters[anchor.parameter].name
    step, operand = (*anchor.step, None)[:2]
    key = "*" if operand is None or step == "each" else repr(operand)
    suffixes = {"attribute": f".{operand}", "item": f"[{key}]", "each": "[*]"}
    return path_of(anchor.parent) + suffixes.get(str(step), "")


def about(origin: Origin) -> str:
    if origin.role == "placed":
        return "it is sent to that device here"
    if origin.role == "omitted":
        return f"this call leaves `{origin.name}` at its default"
    if origin.role == "sent back":
        return _CAUSES["brought back"][1]
    if origin.role == "assumed":
        return "it comes from what is taken to be a loader, by its name or its use"
    return _CAUSES.get(origin.cause, ("", "it starts here"))[1]


def assumption(root: Anchor) -> str:
    """What is taken for granted about a parameter."""
    name = path_of(root)
    if root.basis == "owner":
        return f"`{name}` goes wherever the module is moved"
    if root.is_batch:
        return f"Lightning has moved `{name}` to the module's device"
    if root.model_input:
        return f"`{name}` is an input of a model, so it is taken to be on the model's device"
    if root.basis == "held":
        return f"nothing is assumed about `{name}`, so only a caller can show where it is"
    return f"the caller decides where `{name}` is, which may be a GPU"
