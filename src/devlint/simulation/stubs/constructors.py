"""Ways to make a tensor that pass the mode by: legacy types, NumPy, buffers and DLPack."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils import dlpack

from devlint.knowledge import factories
from devlint.simulation import places
from devlint.simulation.calls.operators import Operand, meet
from devlint.simulation.calls.restricted import require_cpu
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Function
from devlint.simulation.stubs.patches import Patches, stand_in

_CPU_TYPES = {name: getattr(torch, name) for name in factories.LEGACY if name != "Tensor"}


def _on_cpu(real: Function, *args: Any, **kwargs: Any) -> Any:
    with places.unseen():
        return places.mark(real(*args, **kwargs), places.known("cpu", -1))


def _of_cpu_type(real: Function, *args: Any, **kwargs: Any) -> Any:
    with places.unseen():
        error = TypeError("expected a CPU tensor")
        require_cpu(args[0] if args else None, f"The argument of `{real.__name__}`", error)
    if kwargs.get("device") is not None and machine.device(kwargs["device"]).type == machine.kind:
        _refuse_device(real.__name__)
        return _on_cpu(real, *args).to(kwargs["device"])
    return _on_cpu(real, *args, **kwargs)


def _refuse_device(name: str) -> None:
    refuse(
        RuntimeError("legacy constructor expects device type: cpu"),
        f"`torch.{name}` makes only CPU tensors, and is asked for one on {machine.kind}",
        "use `torch.tensor` or `torch.empty`, with a dtype",
    )


def _sparse(real: Function, *args: Any, **kwargs: Any) -> Any:
    """Whatever its name, a sparse type makes a tensor where the indices and values are."""
    with places.unseen():
        parts = [Operand(each) for each in args if isinstance(each, Tensor)]
        return places.mark(real(*args, **kwargs), meet(real.__name__, parts))


def _on_gpu(real: Function, *args: Any, device: Any = None) -> Any:
    if args and isinstance(args[0], Tensor) and args[0].is_cuda:
        with places.unseen():
            return places.mark(real(*args), places.of(args[0]))
    return _on_cpu(real, *args).cuda(device)


def _holds(real: Any, kind: str, value: Any) -> bool:
    with places.unseen():
        return isinstance(value, real) and places.of(value).kind == kind


def _initialise(self: Tensor, *args: Any, **kwargs: Any) -> None:
    """Only a call of the class comes here. Given a tensor, it makes a view of that."""
    if type(self) is Tensor and not (args and isinstance(args[0], Tensor)):
        with places.unseen():
            if self.is_cpu:
                place = machine.place(machine.kind if machine.is_default else "cpu")
                places.mark(self, place or places.of(self))


def _wrapper(real: Function, *args: Any, **kwargs: Any) -> Any:
    """It has no data, so torch would let it claim a GPU, and then ask for that."""
    with places.unseen():
        given = (each for each in args if isinstance(each, torch.device))
        device = kwargs.get("device", next(given, None))
        if device is None or not (place := machine.place(device)):
            return real(*args, **kwargs)
        args = tuple(places.CPU if each is device else each for each in args)
        kwargs = {name: places.CPU if name == "device" else each for name, each in kwargs.items()}
        return places.mark(real(*args, **kwargs), place)


def _set_default_type(real: Function, given: Any) -> None:
    name = given if isinstance(given, str) else f"{given.__module__}.{given.__name__}"
    real(_CPU_TYPES.get(name.rpartition(".")[2], given))
    machine.is_default = ".cuda." in name and bool(machine.place("cuda"))


def _from_dlpack(real: Function, ext_tensor: Any, *, device: Any = None, **kwargs: Any) -> Any:
    with places.unseen():
        tensor = real(ext_tensor, **kwargs)
        if isinstance(ext_tensor, Tensor):
            places.mark(tensor, places.of(ext_tensor))
        elif hasattr(ext_tensor, "__dlpack__"):  # A bare capsule doesn't say where it is from.
            places.mark(tensor, places.known("cpu", -1))
    return tensor if device is None else tensor.to(device)


def _nested(real: Function, tensor_list: Any, *, device: Any = None, **kwargs: Any) -> Any:
    if kwargs.get("layout") is torch.jagged:  # Python code builds that kind, in the mode's sight.
        return real(tensor_list, device=device, **kwargs)
    with places.unseen():
        source = places.leading(places.tensors_in(tensor_list))
        place = source if device is None else machine.place(device)
        result = real(tensor_list, device=device if place is None else None, **kwargs)
        return places.mark(result, place or source)


def _range(real: Function, *args: Any, device: Any = None, **kwargs: Any) -> Any:
    result = _on_cpu(real, *args, **kwargs)
    return result if device is None else result.to(device)


def install(patches: Patches) -> None:
    for cpu_home, gpu_home in ((torch, torch.cuda), (torch.sparse, torch.cuda.sparse)):
        for name in _CPU_TYPES.keys() & vars(cpu_home).keys():
            real = getattr(cpu_home, name)
            for home, kind, create in (
                (cpu_home, "cpu", _of_cpu_type if cpu_home is torch else _sparse),
                (gpu_home, "cuda", _on_gpu),
            ):
                holds = partial(_holds, real, kind)
                patches.set(home, name, stand_in(getattr(home, name), partial(create, real), holds))
    patches.set(Tensor, "__init__", _initialise)
    wrapper = partial(_wrapper, Tensor._make_wrapper_subclass)
    patches.set(Tensor, "_make_wrapper_subclass", staticmethod(wrapper))
    patches.wrap(torch, "set_default_tensor_type", _set_default_type)
    for name in ("from_numpy", "frombuffer"):
        patches.wrap(torch, name, _on_cpu)
    for home in (torch, dlpack):
        patches.wrap(home, "from_dlpack", _from_dlpack)
    patches.wrap(torch.nested, "nested_tensor", _nested)
    patches.wrap(torch, "range", _range)
