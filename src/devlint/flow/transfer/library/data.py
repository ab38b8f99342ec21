"""Where data comes from, apart from loaders: files, images, tokenizers and checkpoints."""

from __future__ import annotations

from devlint.flow.joins import mapping, sequence
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, placing
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, loaders
from devlint.flow.values import LIKELY, MANY, NUMBER, UNKNOWN, Anchor, Operand, Tag, Value, leaves
from devlint.knowledge import libraries

_KEEPING = Value("transform")


def model(name: str) -> Model | None:
    home, _, short = name.rpartition(".")
    if name in libraries.READERS:
        return _read_image
    if home in libraries.TRANSFORM_NAMESPACES and short[:1].isupper():
        return _transform
    if home in libraries.KEEPING_NAMESPACES:
        is_kept = short in libraries.KEEPING_AUDIO or name.startswith("torchvision.")
        return _keep if is_kept and short not in libraries.NOT_KEEPING else None
    if home == libraries.IMAGE_DATASETS and short[:1].isupper():
        return _image_dataset
    return _READERS.get(name)


def _decoded(frame: Frame, rank: int | None, device: Operand | None = None) -> Value:
    if device and not device.value.on_cpu:
        return devices.placement(frame, device, is_new=True).placed_like(rank=rank)
    if not frame.makes_cpu_tensors:
        return Value("tensor", rank=rank, on_cpu=frame.phase == "data")
    return Value("tensor", origins=(frame.origin("factory", "", "suits cpu"),), rank=rank)


def _read_image(frame: Frame, call: Call, name: str) -> Value:
    rank, position = libraries.READERS[name]
    return _decoded(frame, rank, None if position is None else call.get(position, "device"))


def _read_audio(frame: Frame, call: Call, name: str) -> Value:
    return sequence([_decoded(frame, 2), NUMBER])


def _read_tensors(frame: Frame, call: Call, name: str) -> Value:
    return mapping([_decoded(frame, None, call.get(1, "device"))._replace(doubtful=True)])


def _transform(frame: Frame, call: Call, name: str) -> Value:
    home, _, short = name.rpartition(".")
    if short in libraries.TO_TENSOR:
        tag = Tag.IMAGE_TO_TENSOR if home.endswith("v2") else Tag.TO_TENSOR
        return Value("transform", data=tag)
    if short not in ("Compose", "Lambda"):
        return UNKNOWN if short in libraries.OPAQUE_TRANSFORMS else _KEEPING
    given = call.value(0, "transforms", "lambd")
    steps = given.items if given.exact else [given]
    if any(placing.is_placing(frame, each) for each in leaves(given)):
        return Value(data=Tag.PLACING_TRANSFORM)
    made = _KEEPING
    for step in steps:  # Whatever comes before the conversion, that decides the result.
        if step.kind == "transform" and step.data:
            made = step
        elif step.kind != "transform" and step.kind != "function":
            made = UNKNOWN
    return made


def apply_transform(frame: Frame, call: Call, transform: Value) -> Value:
    given = call.value(0)
    may_be_tensor = given.anchors or given.origins or given.kind == "tensor"
    if transform.data is Tag.TO_TENSOR or (transform.data and not may_be_tensor):
        return _decoded(frame, MANY) if len(call.everything) == 1 else UNKNOWN
    return _keep(frame, call, "") or UNKNOWN


def _keep(frame: Frame, call: Call, name: str) -> Value | None:
    """A transform also takes PIL images, so its result is a tensor only if its input is one."""
    given = call.value(0)
    is_tensor = given.evidence >= LIKELY and given.kind in ("tensor", "unknown")
    return given.placed_like(given.kind) if is_tensor else None


def _image_dataset(frame: Frame, call: Call, name: str) -> Value | None:
    transform = call.value(None, "transform")
    if placing.is_placing(frame, transform):
        return Value(anchors=(Anchor("chosen"),))
    return Value("dataset") if transform.kind == "transform" and transform.data else None


def _load(frame: Frame, call: Call, name: str) -> Value:
    """A `map_location` that is a parameter may be None, as the callers will show."""
    given = call.get(libraries.CHECKPOINT_READERS[name], "map_location")
    path = given and given.register is not None and given.value.path
    is_mapped = given and given.value.kind != "none" and not (path and not path.depth)
    if is_mapped or call.starred or call.options:
        return UNKNOWN
    return Value(marks=(frame.origin("load", name, register=given and given.register),))


_READERS: dict[str, Model] = {
    **dict.fromkeys(libraries.CHECKPOINT_READERS, _load),
    libraries.AUDIO_READER: _read_audio,
    libraries.TENSOR_FILE_READER: _read_tensors,
}


def wrapped(frame: Frame, call: Call, name: str) -> Value | None:
    """The result of unknown code such as `Prefetcher(loader, device)` gives data on a device."""
    has_device = "device" in [value.kind for value in call.everything]
    if libraries.TRANSFORM_MODULE in name.split("."):
        if has_device or any(placing.is_placing(frame, each) for each in call.leaves):
            return Value(data=Tag.PLACING_TRANSFORM)
    given = (each for key, each in call.keywords.items() if key in libraries.TRANSFORM_ARGUMENTS)
    is_given = any(each.data is Tag.PLACING_TRANSFORM for each in call.values)
    if is_given or any(placing.is_placing(frame, each.value) for each in given):
        return Value(anchors=(Anchor("chosen"),))
    return loaders.PLACED if has_device else None


def tokenized(frame: Frame, call: Call) -> Value | None:
    """The CPU tensors that a Hugging Face tokenizer or processor returns."""
    asked = call.keywords.get("return_tensors")
    if not asked or asked.value.data != "pt" or "device" in call.keywords:
        return None
    if frame.registers[frame.call.callee].data is Tag.PLACED_LOADER:
        return UNKNOWN  # It was built with a device.
    placed = (each for each in call.leaves if each.follows_device)
    keeps_device = any(each.is_tensor or each.has_basis("chosen") for each in placed)
    if not frame.makes_cpu_tensors or (keeps_device and "text" not in call.keywords):
        return UNKNOWN  # An image processor leaves tensors where they are.
    is_bare = frame.function.callee_name(frame.call) == "encode"  # The others give a dict.
    origins = (frame.origin("batch", "", "tokenizer"),)
    return Value("tensor" if is_bare else "unknown", origins=origins, rank=MANY)
