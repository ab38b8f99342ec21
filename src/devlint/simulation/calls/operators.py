"""Operations on tensors. `knowledge.declared` says which of them must share a device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import Tensor

from devlint.knowledge import execution, operations
from devlint.knowledge.entries import Operation
from devlint.simulation import places
from devlint.simulation.calls import names
from devlint.simulation.calls.computing import compute
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place
from devlint.simulation.tally import tally


class Operand(NamedTuple):
    tensor: Tensor
    takes_scalar: bool = False  # It may be a 0-dim CPU tensor.


def operate(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    if kwargs.get("device") is not None:
        return _on_given_device(func, args, kwargs)
    tensors = places.tensors_in((*args, *kwargs.values()) if kwargs else args)
    place = places.of(tensors[0]) if tensors else places.known("cpu", -1)
    for each in tensors[1:]:
        other = places.of(each)
        if other.index != place.index or other.is_known != place.is_known:
            return compute(func, args, kwargs, _judged(func, args, kwargs, tensors))
        if other is not place and not tensors[0].dim():  # A scalar is seldom to blame.
            place = other
    return compute(func, args, kwargs, place)


def _on_given_device(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    place = machine.place(kwargs["device"])
    if place is None:
        return func(*args, **kwargs)
    return compute(func, args, kwargs | {"device": places.CPU}, place)


def _judged(func: Function, args: Arguments, kwargs: Keywords, tensors: list[Tensor]) -> Place:
    """Where the result goes when the tensors aren't all in one place."""
    entry = names.entry(func)
    if entry is None:
        return places.doubted(places.leading(tensors))
    operands = [
        *_operands(entry, args, kwargs),
        *map(Operand, places.tensors_in([kwargs.get("out")])),
    ]
    if operands and names.short(func).endswith("_") and args and operands[0].tensor is args[0]:
        operands[0] = Operand(args[0])
    return meet(names.short(func), operands)


def _operands(entry: Operation, args: Arguments, kwargs: Keywords) -> Iterator[Operand]:
    given = []
    for parameter in entry.parameters:
        at = parameter.position
        positional = () if at is None else args[at : None if "*" in parameter.marks else at + 1]
        values = [*positional, *(kwargs[name] for name in parameter.names if name in kwargs)]
        if "+" not in parameter.marks and "*" not in parameter.marks:
            values = [each for each in values if not isinstance(each, (list, tuple))]
        given.append((values, "?" in parameter.marks))
    # With a number for one bound, torch reads the other as a number too.
    if entry.name in operations.BOUNDS:
        if any(isinstance(value, (int, float)) for values, _ in given for value in values):
            del given[1:]
    keeps_scalars = entry.name not in execution.BROADCASTING_FIRST or not any(
        each.dim() for values, _ in given[:2] for each in places.tensors_in(values)
    )
    for at, (values, takes_scalar) in enumerate(given):
        is_lenient = takes_scalar and (keeps_scalars or at > 1)
        yield from (Operand(each, is_lenient) for each in places.tensors_in(values))


def meet(name: str, operands: list[Operand]) -> Place:
    """Checks that tensors share a device, and gives the place of their result."""
    home = places.leading([each.tensor for each in operands])
    for tensor, takes_scalar in operands:
        place = places.of(tensor)
        if place.index != home.index and place.is_known and home.is_known:
            if not (takes_scalar and place.index < 0 and tensor.dim() == 0):
                refuse_mix(f"`{name}`", home, place)
                break
    return home


def refuse_mix(subject: str, home: Place, stray: Place, torch_says: str = "") -> None:
    torch_says = torch_says or (
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{home.device} and {stray.device}!"
    )
    message = f"{subject} gets one tensor on {stray} and another on {home}"
    advice = f"create the one on {stray} on the other's device, or move it there"
    refuse(RuntimeError(torch_says), message, advice, stray)


def on_lists(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    lists = [each for each in args if isinstance(each, (list, tuple)) and places.tensors_in(each)]
    rows = (places.tensors_in(row) for row in zip(*lists, strict=False))
    name = names.short(func)
    if name.removesuffix("_").endswith("copy"):
        return func(*args, **kwargs)
    homes = [meet(name, [Operand(each, True) for each in row]) for row in rows]
    result = func(*args, **kwargs)
    if any(home.index >= 0 for home in homes):
        tally.add()
    if isinstance(result, (list, tuple)):
        for tensor, home in zip(result, homes, strict=False):
            places.mark(tensor, home)
    return result


def foreign(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """Nothing is known about it, so where its result goes is a guess."""
    place = places.leading(places.tensors_in((*args, *kwargs.values())))
    return compute(func, args, kwargs, places.doubted(place))


def following_first(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    tensors = places.tensors_in(args[:1])
    if not tensors or kwargs.get("device") is not None:
        return operate(func, args, kwargs)
    return compute(func, args, kwargs, places.of(tensors[0]))


def _equal(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """Of the operators, only `==` makes a tensor of a NumPy array by itself."""
    if getattr(args[1], "ndim", 0) and type(args[1]).__module__ == "numpy":
        meet("eq", [Operand(args[0]), Operand(places.mark(Tensor(), places.known("cpu", -1)))])
    return operate(func, args, kwargs)


def _plain(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    return func(*args, **kwargs)


HANDLERS: dict[str, Handler] = {
    "Tensor.__eq__": _equal,
    **dict.fromkeys(execution.FOLLOWING_FIRST, following_first),
    **dict.fromkeys(execution.PLAIN_CALLS, _plain),
    **{f"Tensor.{name}.__get__": _plain for name in execution.PLAIN_PROPERTIES},
}
