"""Random generators, which can fill only tensors on their own kind of device."""

from __future__ import annotations

from devlint.flow.summary import Call, Same
from devlint.flow.transfer import meetings
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import CERTAIN, MANY, NONE, UNKNOWN, Operand, Role, Value
from devlint.knowledge import operations

DRAW = "draw"  # The name of an origin that is a draw on the CPU.


def model(name: str) -> Model | None:
    if name in operations.RNG_SETTERS:
        return _set_state
    return _create if name in ("torch.Generator", "torch.manual_seed") else None


def _set_state(frame: Frame, call: Call, name: str) -> Value:
    if state := call.get(0, "new_state"):
        state.value.observe(CERTAIN)
        meetings.require_cpu(frame, state, f"`{name}`")
    return NONE


def _create(frame: Frame, call: Call, name: str) -> Value:
    """No default device applies to it. `manual_seed` returns the CPU's own generator."""
    device = call.get(0, "device") if name == "torch.Generator" else None
    if call.options or frame.context.no_gpu or frame.at not in frame.function.users:
        return UNKNOWN
    if device and not device.value.on_cpu:
        is_placed = device.value.kind == "device" and device.value.follows_device
        return Value("generator", device.value.anchors, rank=MANY) if is_placed else UNKNOWN
    role: Role = "" if device or name != "torch.Generator" else "default"
    return Value("generator", origins=(frame.origin("generator", "", role),), rank=MANY)


def draw(frame: Frame, call: Call, result: Value) -> None:
    """Require the generator of a call to be where its result is."""
    generator = call.keywords["generator"]
    kept = frame.function.own_attributes([frame.function.path(generator.register)])
    if frame.function.name == "__init__" and any(each not in frame.assigned for each in kept):
        return  # What other methods store may not be there yet.
    if (generator.value.origins or generator.value.alias) and result.follows_device:
        filled = Operand(None, result.placed_like())
        frame.events.append(Same(frame.at, [generator, filled], (), "drawn"))
    is_on_cpu = result.origins and all(each.cause == "factory" for each in result.origins)
    if is_on_cpu and not result.anchors and generator.value.follows_device:
        # The draw stands for the CPU generator that it needs.
        needed = Value("generator", origins=(frame.origin("generator", DRAW),), rank=MANY)
        frame.events.append(Same(frame.at, [Operand(None, needed), generator], (), "drawn"))
        frame.traits.add("origin")
