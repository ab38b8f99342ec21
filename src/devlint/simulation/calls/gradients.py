"""Autograd makes gradients out of sight, so each takes the place of the tensor that it is for."""

from __future__ import annotations

from functools import wraps
from typing import Any

from torch import Tensor

from devlint.simulation import places
from devlint.simulation.calls import operators
from devlint.simulation.calls.operators import Operand
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place


def at(gradient: Any, place: Place | None) -> Any:
    with places.unseen():
        is_tensor = isinstance(gradient, Tensor)
        return places.settled(gradient, place) if place and is_tensor else gradient


def _get(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    if (gradient := func(*args)) is not None:
        home, computed_at = places.of(args[0]), places.unmarked()
        # In a backward pass, a hook that offloads may have moved the parameter already.
        places.put(gradient, computed_at if home.index < 0 <= computed_at.index else home)
    return gradient


def _set(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(args[1], Tensor):
        operators.meet("tensor.grad = value", [Operand(args[0]), Operand(args[1])])
    return func(*args)


def _check_seeds(func: Function, outputs: Any, seeds: Any) -> None:
    """The engine moves a 0-dim gradient to its output's device, and refuses any other."""
    outputs, seeds = (
        each if isinstance(each, (tuple, list)) else [each] for each in (outputs, seeds)
    )
    for output, seed in zip(outputs, seeds, strict=False):
        if isinstance(output, Tensor) and isinstance(seed, Tensor) and seed.dim():
            operators.meet(func.__name__, [Operand(output), Operand(seed)])


def _backward(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    _check_seeds(func, args[0], kwargs.get("gradient", kwargs.get("grad_tensors")))
    return func(*args, **kwargs)


def _grad(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    _check_seeds(func, args[0], kwargs.get("grad_outputs"))
    inputs, found = args[1] if args[1:] else kwargs["inputs"], func(*args, **kwargs)
    if not isinstance(found, tuple):
        return found
    homes = [places.of(each) if isinstance(each, Tensor) else None for each in inputs]
    return tuple(at(*pair) for pair in zip(found, homes, strict=True))


def _register_hook(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    tensor, hook = args
    # A parameter may move later. Any other tensor would be kept alive by its own hook.
    owner, place = tensor if tensor.is_leaf else None, places.of(tensor)

    @wraps(hook)
    def placed(gradient: Any) -> Any:
        with places.unseen():
            home = place if owner is None else places.of(owner)
        return hook(at(gradient, home))

    return func(tensor, placed)


HANDLERS: dict[str, Handler] = {
    **{f"Tensor.{name}.__get__": _get for name in ("grad", "_grad")},
    "Tensor.grad.__set__": _set,
    "autograd.grad": _grad,
    "Tensor.register_hook": _register_hook,
    **dict.fromkeys(("Tensor.backward", "autograd.backward"), _backward),
}
