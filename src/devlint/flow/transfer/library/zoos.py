"""Models that other libraries build: torchvision's, timm's, Hugging Face's and their kin."""

from __future__ import annotations

import sys

from devlint import ir
from devlint.flow.summary import Call
from devlint.flow.transfer import meetings, updates, weights
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, building
from devlint.flow.values import MODULE, UNKNOWN, Operand, Tag, Value
from devlint.knowledge import ecosystem, libraries, names
from devlint.project import roles
from devlint.project.symbols import Class

_TAKING_CPU = MODULE._replace(data=Tag.TAKES_CPU)


def model(qualified: str) -> Model | None:
    home, _, name = qualified.rpartition(".")
    if name in libraries.PRETRAINED_BUILDERS:
        return _pretrained if names.is_pretrained_model(home.rpartition(".")[2]) else None
    if qualified == "copy.deepcopy":
        return building.copied
    if qualified == libraries.HUB_LOADER:
        return _from_hub
    if qualified in libraries.PLACING_MODELS:
        return lambda frame, call, name: _TAKING_CPU
    if qualified in libraries.DISPATCHERS:
        return _dispatched
    parent, _, file = home.rpartition(".")
    if parent in libraries.MODEL_NAMESPACES and name.lower().startswith(file):
        home = parent  # As in `models.resnet.resnet18`.
    is_helper = name in libraries.MODEL_HELPERS or name.endswith(libraries.HELPER_ENDINGS)
    is_listed = home in libraries.MODEL_NAMESPACES and not is_helper
    return _build if is_listed or qualified in libraries.MODEL_BUILDERS else None


def _build(frame: Frame, call: Call, name: str) -> Value:
    meetings.hand_over(frame, call)
    if any(each.has_basis("chosen") and each.kind != "device" for each in call.leaves):
        return MODULE  # It holds a part that has been moved.
    return building.built(frame, MODULE, name.rpartition(".")[2], call.keywords.get("device"))


def _from_hub(frame: Frame, call: Call, name: str) -> Value | None:
    repository = call.value(0, "repo_or_dir").data
    if isinstance(frame.function.op(min(frame.at + 1, len(frame.ops) - 1)), ir.Unpack):
        return None
    if type(repository) is str and repository.startswith(libraries.PLACING_HUBS):
        is_bare = call.value(None, "autoshape").data is False
        return Value(data=Tag.FOREIGN) if is_bare else _TAKING_CPU
    is_placed = call.options or any(each.kind == "device" for each in call.everything)
    if is_placed or type(repository) is not str:
        return Value(data=Tag.FOREIGN)
    is_known = repository.startswith(libraries.KNOWN_HUBS)
    return building.built(
        frame, MODULE._replace(data=None if is_known else Tag.FOREIGN), libraries.ANY
    )


def _dispatched(frame: Frame, call: Call, name: str) -> Value:
    meetings.hand_over(frame, call)
    if given := call.get(0, "model"):
        updates.update(frame, given.register, _TAKING_CPU)
    return _TAKING_CPU


def undescribed(qualified: str) -> Value:
    """What a library gives when no table has the call. A class's instance may be a model."""
    package, _, rest = qualified.partition(".")
    made = next((part for part in rest.split(".")[-2:] if part[:1].isupper()), "")
    is_model = package in libraries.PRETRAINED_PACKAGES and names.is_pretrained_model(made)
    is_known = is_model or package in ecosystem.EXTERNAL or package in sys.stdlib_module_names
    return Value(data=Tag.FOREIGN) if made and not is_known else UNKNOWN


def _places_weights(call: Call) -> bool:
    """Whether `from_pretrained` may put them on a device."""
    checkpoint = call.value(0, "pretrained_model_name_or_path").text.lower()
    is_told = call.options or not libraries.PLACING_OPTIONS.isdisjoint(call.keywords)
    return bool(is_told or any(part in checkpoint for part in libraries.QUANTISED_NAMES))


def _pretrained(frame: Frame, call: Call, name: str) -> Value:
    device = call.keywords.get("device_map")
    if device and device.value.kind == "device":
        return building.built(frame, MODULE, "", device)
    if _places_weights(call):
        return UNKNOWN
    is_known = name.partition(".")[0] in libraries.PRETRAINED_PACKAGES
    return _build(frame, call, name) if is_known else MODULE


def of_own_class(frame: Frame, call: Call, known: Class) -> Value | None:
    """`from_pretrained`, on a subclass of a Hugging Face model."""
    profile = roles.profile(known, frame.solver.extensions)
    bases = [b for b in known.library_bases if b.partition(".")[0] in libraries.PRETRAINED_PACKAGES]
    if not (bases and profile.is_module) or weights.are_moved_by_owner(frame, profile):
        return None
    made = _pretrained(frame, call, bases[0])
    return made._replace(data=known) if made.kind == "module" else made


def of_unknown_class(frame: Frame, call: Call, receiver: Operand) -> Value | None:
    """`from_pretrained`, on something that is named like a model's class."""
    name = frame.function.path(receiver.register).rpartition(".")[2]
    if _places_weights(call) or not names.is_pretrained_model(name):
        return None
    meetings.hand_over(frame, call)
    return building.built(frame, MODULE, libraries.ANY, call.keywords.get("device"))
