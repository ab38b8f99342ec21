"""Replaces attributes until the simulation ends."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

from devlint.simulation.mode import Function


class Patches(ExitStack):
    def set(self, home: Any, name: str, value: Any) -> None:
        if name in vars(home):
            self.callback(setattr, home, name, vars(home)[name])
        else:
            self.callback(delattr, home, name)
        setattr(home, name, value)

    def update(self, home: Any, functions: dict[str, Any]) -> None:
        """Leaves out the names that this version of torch doesn't have.

        Each gets a wrapper of its own, as the compiler tells functions apart by identity.
        """
        for name, function in functions.items():
            if hasattr(home, name):  # `dir` omits what a proxy such as `backends.cudnn` forwards.
                self.wrap(home, name, partial(_instead, function))

    def answer(self, home: Any, answers: dict[str, object]) -> None:
        self.update(home, {name: _constant(value) for name, value in answers.items()})

    def wrap(self, home: Any, name: str, wrapper: Function) -> None:
        """The wrapper gets the original function before the caller's arguments."""
        original = getattr(home, name)

        @wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        self.set(home, name, wrapped)


def _instead(function: Function, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _constant(value: object) -> Function:
    return lambda *args, **kwargs: value


def stand_in(real: type, create: Function, holds: Callable[[Any], bool] | None = None) -> type:
    """A class in the place of one that C++ defines. Its instances are those that it `holds`."""

    class StandIn(type):
        def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
            if not bases:
                return super().__new__(cls, name, bases, members)
            bases = tuple(real if isinstance(each, cls) else each for each in bases)
            return type(name, bases, members)  # A subclass is one of the real class.

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return create(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return holds(value) if holds else isinstance(value, real)

        def __subclasscheck__(cls, other: type) -> bool:
            return other is cls or issubclass(other, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    home = real.__module__.removesuffix("._C")  # Where `pickle` will find it.
    made: type = StandIn(real.__name__, (), {"__module__": home})
    return made
