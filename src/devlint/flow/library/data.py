"""Where data comes from: loaders, tokenizers, checkpoints and packed sequences."""

from __future__ import annotations

import re

from devlint.flow import meetings
from devlint.flow.facts import Cause
from devlint.flow.frame import Call, Frame, Phase
from devlint.flow.functions import Function
from devlint.flow.library import moves
from devlint.flow.values import (
    MANY,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    element,
    leaves,
    sequence,
)
from devlint.knowledge import ecosystem
from devlint.source.tree import dotted

_HOLDS_NO_WEIGHTS = re.compile(r"sched|scaler|loader|sampler")
_LOADS_STATE = re.compile(r"(?:load|set)\w*state_dict")


def function(frame: Frame, call: Call, qualified: str) -> Value | None:
    name = qualified.rpartition(".")[2]
    if qualified == "load":
        is_mapped = call.get(1, "map_location") or call.starred or call.double_starred
        if is_mapped or frame.module.packages & ecosystem.SAVING_CPU_DATA:
            return UNKNOWN
        return Value(marks=(frame.origin(Cause.LOAD, call.node),))
    if qualified == "save":
        return UNKNOWN
    if qualified.startswith("utils.data."):
        return _loader(frame, call) if name == "DataLoader" else _dataset(frame, call)
    if not qualified.startswith("nn.utils.rnn."):
        return None
    first = call.value(0, "input", "sequence", "sequences")
    first = element(first) if first.is_container else first
    if name == "pack_padded_sequence" and (lengths := call.get(1, "lengths")):
        first.observe(Evidence.TENSOR)
        meetings.require_cpu(frame, call.node, lengths, "`pack_padded_sequence`")
    if name == "pad_packed_sequence":
        return sequence([first.placed_like(), Value(Kind.TENSOR, rank=1, on_cpu=True)])
    return first.placed_like(Kind.TENSOR if name == "pad_sequence" else Kind.PACKED)


def _is_sent_to_device(value: Value) -> bool:
    return any(anchor.basis is Basis.CHOSEN for leaf in leaves(value) for anchor in leaf.anchors)


def _dataset(frame: Frame, call: Call) -> Value:
    # What a module is handed is where the caller keeps the module, unless the module moves itself.
    in_module = frame.receiver is not None and frame.receiver.kind is Kind.MODULE
    is_handed_in = in_module and frame.unit.words.isdisjoint(("to", "cuda"))
    given = [leaf for operand in call.operands for leaf in leaves(operand.value)]
    if any(_is_sent_to_device(each) or (is_handed_in and each.follows_device) for each in given):
        return Value(anchors=(Anchor(Basis.CHOSEN),))
    return UNKNOWN


def _loader(frame: Frame, call: Call) -> Value:
    if frame.default_device or call.double_starred or _is_sent_to_device(call.value(0, "dataset")):
        return UNKNOWN
    collate = call.get(None, "collate_fn")
    if collate and collate.value.kind is not Kind.NONE:
        function = collate.value.data
        if not isinstance(function, Function):
            return UNKNOWN
        if any(moves.MAY_PLACE.search(each.text) for each in function.module.reachable([function])):
            return UNKNOWN
        return Value(Kind.LOADER, doubtful=True)  # Its batches may be of any class.
    return Value(Kind.LOADER)


def tokenized(frame: Frame, call: Call) -> Value | None:
    """The CPU tensors that a Hugging Face tokenizer or processor returns."""
    if call.value(None, "return_tensors").data != "pt" or "device" in call.keywords:
        return None
    if frame.default_device or frame.without_gpu or frame.phase is Phase.DATA:
        return UNKNOWN
    origin = frame.origin(Cause.BATCH, call.node)
    origin.detail = "tokenizer"
    return Value(origins=(origin,), rank=MANY)


def note_loading(frame: Frame, call: Call) -> None:
    """Note a checkpoint that goes into a model."""
    for operand in call.operands:
        for leaf in leaves(operand.value):
            for mark in leaf.marks:
                if mark.cause is Cause.LOAD and _loads_weights(call):
                    mark.uses.append((frame.site(call.node), call))


def _loads_weights(call: Call) -> bool:
    func = call.node.func
    name = dotted(func) or str(getattr(getattr(func, "attr", None), "value", ""))
    return bool(_LOADS_STATE.search(name)) and not _HOLDS_NO_WEIGHTS.search(name)
