"""Device meshes, which `DTensor`, and so FSDP2 and tensor parallelism, are built on."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from devlint.simulation import mode
from devlint.simulation.machine import machine
from devlint.simulation.stubs.patches import Function, Patches

# It stands for what shares CUDA's kind of random stream out among the shards.
_RANDOM_STREAMS = SimpleNamespace(
    distribute_region_enabled=False, _distribute_region=lambda *args, **kwargs: nullcontext()
)


def _new_mesh(patches: Patches, real: Function, *args: Any, **kwargs: Any) -> None:
    """`DTensor` is slow to import, so that waits until it can be needed."""
    patches.set(import_module("torch.distributed.tensor._random"), "_rng_tracker", _RANDOM_STREAMS)
    real(*args, **kwargs)


def _device_type(real: property, mesh: Any) -> str:
    """Inside an operation, where `DTensor` does its work, every tensor is on the CPU."""
    kind: str = real.__get__(mesh)
    return "cpu" if kind == machine.kind and not mode.is_active() else kind


def install(patches: Patches) -> None:
    mesh = import_module("torch.distributed.device_mesh").DeviceMesh
    patches.wrap(mesh, "__init__", partial(_new_mesh, patches))
    if real := vars(mesh).get("device_type"):  # Older versions have a plain attribute.
        patches.set(mesh, "device_type", property(partial(_device_type, real)))
