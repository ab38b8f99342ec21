"""Process groups. NCCL runs over gloo, and every connection stays on this machine."""

from __future__ import annotations

import inspect
import os
import socket
import sys
import threading
import warnings
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

from devlint.knowledge import execution
from devlint.simulation import places
from devlint.simulation.calls import collectives
from devlint.simulation.events import Event, Events
from devlint.simulation.machine import machine
from devlint.simulation.stubs import meshes
from devlint.simulation.stubs.patches import Function, Patches

_LOOPBACK = "127.0.0.1"
_SECONDS_FOR_OTHER_RANKS = 15


class _Nccl:
    """Stands for `ProcessGroupNCCL`, whose options a program may fill in."""

    class Options(SimpleNamespace):
        def __init__(self, is_high_priority_stream: bool = False) -> None:
            super().__init__(config=SimpleNamespace())


def _new_group(real: Function, *args: Any, **kwargs: Any) -> Any:
    call, c10d = inspect.signature(real).bind(*args, **kwargs), dist.distributed_c10d
    asked = call.arguments["backend"]
    config = c10d.BackendConfig(asked)
    if machine.kind != "cuda" or "nccl" not in config.get_device_backend_map().values():
        call.arguments["device_id"] = None
        return real(*call.args, **call.kwargs)
    if call.arguments.get("device_id") is not None:  # The program has followed that advice.
        warnings.filterwarnings("ignore", r"barrier\(\): using the device under current context")
    call.arguments.update(backend=dist.Backend.GLOO, backend_options=None, device_id=None)
    group, store = real(*call.args, **call.kwargs)
    if store is not None:  # This rank is a member.
        c10d._world.pg_map[group] = (asked, store)
        c10d._world.pg_backend_config[group] = str(config)
    return group, store


def _device_types(real: property, group: Any) -> Any:
    """Collectives of objects choose their device by this."""
    is_nccl = collectives.backends(group) == {"cuda": "nccl"}
    return [machine.device("cuda")] if is_nccl else real.__get__(group)


def _barrier(real: Function, *args: Any, **kwargs: Any) -> Any:
    for options in (*args, *kwargs.values()):
        if isinstance(options, dist.distributed_c10d.BarrierOptions):
            options.device, options.device_ids = places.CPU, []
    return real(*args, **kwargs)


def _verify(real: Function, group: Any, tensors: Any, *args: Any) -> Any:
    """This is the first collective of `DistributedDataParallel`."""
    with places.unseen():
        collectives.check("DistributedDataParallel", tensors[:1], group)
    return real(group, tensors, *args)


def _open_store(real: Function, store: Any, *args: Any, **kwargs: Any) -> None:
    """By itself, torch would listen on every address of the machine."""
    given = dict(zip(execution.STORE_PARAMETERS, args, strict=False)) | kwargs
    if given.get("is_master") and given.get("master_listen_fd") is None:
        with suppress(OSError):  # torch shares the port with a store of its own, or says why not.
            listener = socket.create_server((_LOOPBACK, given["port"]))
            given |= {"port": listener.getsockname()[1], "master_listen_fd": listener.detach()}
    real(store, **given | {"host_name": _LOOPBACK})


def _start(events: Events, real: Function, *args: Any, **kwargs: Any) -> None:
    """Once the ranks have met, gloo tells them if one fails. Before that, they would wait on."""
    has_met = threading.Event()

    def watch() -> None:
        while not has_met.wait(1):
            if events.has_happened(Event.FAILURE) and not has_met.wait(_SECONDS_FOR_OTHER_RANKS):
                message = "devlint: this rank gives up waiting, as another process has failed"
                print(message, file=sys.stderr, flush=True)
                os._exit(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        real(*args, **kwargs)
    finally:
        has_met.set()
        watcher.join()


def install(patches: Patches, events: Events) -> None:
    if not dist.is_available():
        return
    c10d = dist.distributed_c10d
    for _, name in socket.if_nameindex():
        if name in execution.LOOPBACK_INTERFACES:
            patches.set_environment({"GLOO_SOCKET_IFNAME": name})
    patches.wrap(torch._C._distributed_c10d.TCPStore, "__init__", _open_store)
    patches.wrap(c10d, "_new_process_group_helper", _new_group)
    meshes.install(patches)
    patches.wrap(dist.ProcessGroup, "barrier", _barrier)
    patches.wrap(dist, "_verify_params_across_processes", _verify)
    device_types = property(partial(_device_types, vars(dist.ProcessGroup)["_device_types"]))
    patches.set(dist.ProcessGroup, "_device_types", device_types)
    for home in (dist, c10d):
        patches.wrap(home, "init_process_group", partial(_start, events))
        patches.answer(home, {"is_nccl_available": machine.kind == "cuda"})
    if machine.kind == "cuda":
        patches.set(dist, "ProcessGroupNCCL", _Nccl)
        patches.set(c10d, "default_pg_nccl_timeout", c10d.default_pg_timeout)
        patches.answer(torch.cuda.nccl, {"version": execution.NCCL_VERSION})
