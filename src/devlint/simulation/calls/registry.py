"""Finds the handler of each function."""

from __future__ import annotations

from devlint.simulation.calls import (
    batch_norm,
    collectives,
    factories,
    gradients,
    indexing,
    kernels,
    moves,
    names,
    operators,
    questions,
    restricted,
)
from devlint.simulation.mode import Function, Handler


def named_handlers() -> dict[Function, Handler]:
    """A name that this version of torch lacks is left out."""
    homes = [operators, factories, moves, questions, indexing, restricted, gradients]
    homes += [kernels, batch_norm, collectives]
    pairs = ((names.find(name), each) for home in homes for name, each in home.HANDLERS.items())
    return {function: handler for function, handler in pairs if function is not None}


def other_handler(function: Function) -> Handler:
    if factories.follows_default_device(function):
        return factories.create
    if names.works_on_lists(function):
        return operators.on_lists
    return operators.operate if names.is_torchs(function) else operators.foreign
