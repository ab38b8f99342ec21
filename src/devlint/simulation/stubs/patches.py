"""Replaces attributes until the simulation ends."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

Function = Callable[..., Any]


class Patches(ExitStack):
    def set(self, home: Any, name: str, value: Any) -> None:
        if name in vars(home):
            self.callback(setattr, home, name, vars(home)[name])
        else:
            self.callback(delattr, home, name)
        setattr(home, name, value)

    def set_environment(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if name in os.environ:
                self.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                self.callback(os.environ.pop, name, None)
            os.environ[name] = value

    def after_fork(self, function: Callable[[], None]) -> None:
        """Python can't unregister it, so it idles afterwards."""
        pending = [function]
        self.callback(pending.clear)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: [each() for each in pending])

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
