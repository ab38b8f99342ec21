"""Random generators, which can fill only tensors on their own kind of device."""

from __future__ import annotations

from devlint.flow.summary import Call, Same
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import MANY, UNKNOWN, Operand, Role, Value


def model(name: str) -> Model | None:
    return _create if name in ("torch.Generator", "torch.manual_seed") else None


def _create(frame: Frame, call: Call, name: str) -> Value:
    """No default device applies to it. `manual_seed` returns the CPU's own generator."""
    device = call.get(0, "device") if name == "torch.Generator" else None
    is_kept = frame.at in frame.function.users
    if (device and not device.value.on_cpu) or call.options or frame.context.no_gpu or not is_kept:
        return UNKNOWN
    role: Role = "" if device or name != "torch.Generator" else "default"
    return Value("generator", origins=(frame.origin("generator", "", role),), rank=MANY)


def draw(frame: Frame, call: Call, result: Value) -> None:
    """Require the generator of a call to be where its result is."""
    generator = call.keywords["generator"]
    if (generator.value.origins or generator.value.alias) and result.follows_device:
        filled = Operand(None, result.placed_like())
        frame.events.append(Same(frame.at, [generator, filled], (), "drawn"))
