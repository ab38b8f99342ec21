"""Where NCCL differs from gloo, which does its work."""

from __future__ import annotations

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch import Tensor

from devlint.knowledge import refusals
from devlint.simulation import places
from devlint.simulation.calls import names
from devlint.simulation.calls.computing import compute
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place

_LAYOUTS = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
# For each group, the GPUs that this rank has used in it, and whether another rank came first.
_is_taken: WeakKeyDictionary[Any, dict[int, bool]] = WeakKeyDictionary()


def backends(group: Any) -> dict[str, str]:
    """Those that the program has asked for, by the kind of device."""
    config = dist.distributed_c10d._world.pg_backend_config.get(group, "")
    return dict(pair.partition(":")[::2] for pair in config.split(",") if pair)


def check(name: str, tensors: list[Tensor], group: Any) -> None:
    chosen = backends(group)
    if chosen.get("cuda") != "nccl":
        return
    for place in (each for each in map(places.of, tensors) if each.is_known):
        if place.index < 0 and "cpu" not in chosen:
            refuse(
                RuntimeError("No backend type associated with device type cpu"),
                f"`{name}` gets a tensor on the CPU, and NCCL takes only those on a GPU",
                "move it to this rank's GPU first",
                place,
            )
        elif place.index >= 0 and _is_shared(place, group):
            refuse(
                dist.DistBackendError("Duplicate GPU detected"),
                f"`{name}` gets tensors on {place} from two ranks, and NCCL needs a GPU for each",
                "call `torch.cuda.set_device(local_rank)` first, and use that device",
                place,
            )


def _is_shared(place: Place, group: Any) -> bool:
    """With fewer GPUs than ranks, the ranks may stand for those of several machines."""
    visible = machine.visible()
    if machine.count < dist.get_world_size() or place.index >= len(visible):
        return False
    used = _is_taken.setdefault(group, {})
    if place.index not in used:
        store = dist.distributed_c10d._world.pg_map[group][1]
        used[place.index] = store.add(f"devlint/{visible[place.index]}", 1) > 1
    return used[place.index]


def _check_layout(name: str, tensor: Tensor) -> None:
    place = places.of(tensor)
    if place.index >= 0 and tensor.layout is torch.strided:
        if not any(tensor.is_contiguous(memory_format=each) for each in _LAYOUTS):
            message = f"`{name}` gets a tensor that isn't contiguous, which NCCL refuses"
            refuse(ValueError("Tensors must be contiguous"), message, "call `.contiguous()` on it")


def _gather_any_shapes(
    outputs: list[Tensor], tensor: Tensor, group: Any = None, async_op: bool = False
) -> Any:
    for rank, output in enumerate(outputs):
        is_own = rank == dist.get_rank(group)
        sent = tensor.detach().contiguous() if is_own else output.new_empty(output.shape)
        work = dist.broadcast(sent, group=group, group_src=rank, async_op=True)
        work.wait()
        output.detach().copy_(sent.view(output.shape))
    return work if async_op else None


def _exchange_any_shapes(
    outputs: list[Tensor], inputs: list[Tensor], group: Any = None, async_op: bool = False
) -> Any:
    taken, given = ([each.numel() for each in side] for side in (outputs, inputs))
    sent = torch.cat([each.detach().flatten() for each in inputs])
    received = sent.new_empty(sum(taken))
    work = dist.all_to_all_single(received, sent, taken, given, group, async_op=True)
    work.wait()
    for output, part in zip(outputs, received.split(taken), strict=True):
        output.detach().copy_(part.view(output.shape))
    return work if async_op else None


_ANY_SHAPES: dict[str, Function] = {
    "all_gather": _gather_any_shapes,
    "all_to_all": _exchange_any_shapes,
}


def _collective(parameters: list[str], func: Function, args: Arguments, kwargs: Keywords) -> Any:
    given = dict(zip((each.rstrip("!") for each in parameters), args, strict=False)) | kwargs
    tensors = places.tensors_in(given.get(each[:-1]) for each in parameters if each.endswith("!"))
    name, group = names.short(func), given.get("group") or dist.group.WORLD
    if backends(group).get("cuda") == "nccl":
        check(name, tensors, group)
        for each in args if name in refusals.NEEDING_CONTIGUOUS else ():
            if isinstance(each, Tensor):
                _check_layout(name, each)
        if name in refusals.IGNORING_SHAPES:
            args = tuple(each.view(-1) if each.is_contiguous() else each for each in args)
        func = _ANY_SHAPES.get(name, func)
    return compute(func, args, kwargs, places.leading(tensors))


HANDLERS: dict[str, Handler] = {
    name.removeprefix("torch."): partial(_collective, parameters)
    for name, parameters in (refusals.COLLECTIVES | refusals.LIST_COLLECTIVES).items()
}
