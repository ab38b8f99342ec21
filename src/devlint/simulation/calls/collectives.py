"""What NCCL refuses, and gloo, which does its work, would let pass."""

from __future__ import annotations

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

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


def _collective(parameters: list[str], func: Function, args: Arguments, kwargs: Keywords) -> Any:
    given = dict(zip((each.rstrip("!") for each in parameters), args, strict=False)) | kwargs
    tensors = places.tensors_in(given.get(each[:-1]) for each in parameters if each.endswith("!"))
    check(names.short(func), tensors, given.get("group") or dist.group.WORLD)
    return compute(func, args, kwargs, places.leading(tensors))


HANDLERS: dict[str, Handler] = {
    name.removeprefix("torch."): partial(_collective, parameters)
    for name, parameters in refusals.COLLECTIVES.items()
}
