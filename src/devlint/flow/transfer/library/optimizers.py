"""Optimizers, whose state is made where the weights are at the time."""

from __future__ import annotations

from devlint.flow.summary import Call
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import Value, union
from devlint.knowledge import factories, training
from devlint.project.symbols import Class

_STATE_METHODS = {"load_state_dict": "loaded", "step": "stepped"}


def model(qualified: str) -> Model | None:
    home, _, name = qualified.rpartition(".")
    if home != "torch.optim" or not name[:1].isupper():
        return None
    return lambda frame, call, _: built(frame, call, name in training.EAGER_OPTIMIZERS)


def built(frame: Frame, call: Call, makes_state: bool) -> Value:
    """A new optimizer, which is marked with those of its weights that are still on the CPU."""
    marks = [mark for leaf in call.leaves for mark in leaf.marks if mark.cause == "weights"]
    made = Value(marks=union((), marks))
    if makes_state:
        frame.note("optimized", made, "made")
    return made


def is_eager(known: Class) -> bool:
    """Whether its constructor fills `self.state` with tensors."""
    constructor = known.method("__init__")
    if constructor is None or "state" not in constructor.own_attributes(constructor.code.slots):
        return False
    return not factories.LIKE.isdisjoint(constructor.code.mentions)


def method(frame: Frame, optimizer: Value, name: str) -> None:
    if name in _STATE_METHODS and optimizer.kind == "unknown":
        frame.note("optimized", optimizer, _STATE_METHODS[name])
