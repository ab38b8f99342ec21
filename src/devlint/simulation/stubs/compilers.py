"""TorchScript, `torch.compile`, export and fast paths, each made to compute as in a CPU run."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import torch
from torch import Tensor, overrides
from torch.jit._builtins import _register_builtin
from torch.utils._pytree import tree_leaves, tree_map_only

from devlint.knowledge import execution
from devlint.simulation import mode, places
from devlint.simulation.calls import autocast
from devlint.simulation.mode import Function
from devlint.simulation.stubs.patches import Patches

_has_torch_function = overrides.has_torch_function


def _call_script(real: Function, script: Any, *args: Any, **kwargs: Any) -> Any:
    """The mode can't see into it, so its results are guessed to be where its inputs are."""
    with places.unseen():
        owner = getattr(script, "owner", None)
        weights = [] if owner is None else _parameters(owner)
        given = tree_leaves((args, kwargs)) + weights
        home = places.doubted(places.leading(places.tensors_in(given)))
        args, kwargs = tree_map_only(torch.device, _real_device, (args, kwargs))
        has_halves = any(each.dtype in autocast.HALVES for each in places.tensors_in(weights))
        if torch.is_autocast_enabled(home.kind) and home.index >= 0 and not has_halves:
            args, kwargs = autocast.widened((args, kwargs))  # It would make its own casts.
        result = real(script, *args, **kwargs)
        results = places.tensors_in(places.mark(tree_leaves(result), home))
        if any(places.of(each).is_known for each in results):
            if script.inlined_graph.findNode("aten::cpu"):  # Here, that gives the input itself.
                return tree_map_only(Tensor, lambda each: places.settled(each, home), result)
    return result


def _parameters(module: Any) -> list[Any]:
    """Those of a scripted module and of the modules in it."""
    own: Any = torch._C.ParameterDict(module)
    inner: Any = torch._C.ModuleDict(module)
    return [each for _, each in own.items()] + [_parameters(each) for _, each in inner.items()]


def _real_device(device: torch.device) -> torch.device:
    return places.CPU if device.type in ("cuda", "mps") else device


def _compile(real: Function, model: Any = None, **kwargs: Any) -> Any:
    """A compiled module keeps its wrapper, and so the keys of its checkpoints."""
    torch.compiler.set_stance("force_eager")
    return real(model, backend="eager", disable=kwargs.get("disable", False))


def _export(real: Function, *args: Any, **kwargs: Any) -> Any:
    """It is exported for the CPU. A fake tensor on CUDA would abort the process."""
    with mode.paused():
        return real(*args, **kwargs)


def _has_other_override(values: Any) -> bool:
    """With a mode in sight, transformer layers would leave their fast path, which pads differently.

    Multi-head attention would come to the mode whole, with arguments that it may never use.
    """
    with mode.paused():
        return _has_torch_function(values)


def install(patches: Patches) -> None:
    for kind in (torch.ScriptFunction, torch.ScriptMethod):
        patches.wrap(kind, "__call__", _call_script)
    patches.wrap(torch, "compile", _compile)
    for name in execution.CUDA_BUILD_NAMES - vars(torch._C).keys():
        patches.set(torch._C, name, object)
    patches.wrap(torch.export, "export", _export)
    for home in (overrides, torch.nn.functional):
        patches.set(home, "has_torch_function", _has_other_override)
    _register_builtin(_has_other_override, "aten::has_torch_function")
    # On a GPU, optimizers update all parameters at once, and that rounds differently.
    optimizers = import_module("torch.optim.optimizer")
    patches.answer(optimizers, {"_get_foreach_kernels_supported_devices": []})
