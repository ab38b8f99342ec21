"""Hands the simulation to every Python that this process starts, through its environment."""

from __future__ import annotations

import inspect
import json
import os
import re
import subprocess
from collections.abc import Mapping
from functools import partial
from itertools import takewhile
from typing import Any, NoReturn

from devlint.simulation import shims, sites
from devlint.simulation.records import Setup
from devlint.simulation.stubs.patches import Function, Patches

SETUP = "DEVLINT_SETUP"  # The path of the run's `Setup`.
_PATH = "PYTHONPATH"
_STARTUP = os.path.join(os.path.dirname(sites.__file__), "startup")
_POPEN = inspect.signature(subprocess.Popen.__init__)
# Flags that make Python ignore its environment, with the variables that do the rest of their job.
_ISOLATING = {"E": {}, "I": {"PYTHONNOUSERSITE": "1", "PYTHONSAFEPATH": "1"}}


def _without(folder: str, path: str) -> list[str]:
    return [each for each in path.split(os.pathsep) if each != folder] if path else []


def _with_first(folder: str, path: str) -> str:
    return os.pathsep.join([folder, *_without(folder, path)])


def _additions(setup: Setup, environment: Mapping[str, str]) -> dict[str, str]:
    added = {SETUP: setup.path, _PATH: _with_first(_STARTUP, environment.get(_PATH, ""))}
    if commands := environment.get("PATH"):
        added["PATH"] = _with_first(shims.folder_in(setup.folder), commands)
    return added


def _launching_line() -> dict[str, str]:
    line = next(filter(sites.is_own, sites.lines(sites.here())), None)
    return {sites.LAUNCHED_AT: json.dumps(line)} if line else {}


def _export_launching_line() -> None:
    for name, value in _launching_line().items():
        os.putenv(name, value)


def _inherited(setup: Setup, given: Mapping[Any, Any] | None) -> dict[str, str]:
    pairs = (os.environ if given is None else given).items()
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    return environment | _additions(setup, environment) | _launching_line()


def _without_isolation(command: Any, environment: dict[str, str]) -> tuple[Any, dict[str, str]]:
    """Spells `python -I` and `-E` as an environment, to which ours can then be added."""
    if not (isinstance(command, (list, tuple)) and command):
        return command, environment
    program, *rest = map(os.fsdecode, command)
    flags = [*takewhile(re.compile(r"-[bBdEIOPqsSuv]+").fullmatch, rest)]
    letters = "".join(flags).replace("-", "")
    if not os.path.basename(program).startswith("python") or _ISOLATING.keys().isdisjoint(letters):
        return command, environment
    kept = {name: value for name, value in environment.items() if not name.startswith("PYTHON")}
    for letter in letters:
        kept |= _ISOLATING.get(letter, {})
    others = [f"-{letter}" for letter in letters if letter not in _ISOLATING]
    return [program, *others, *rest[len(flags) :]], kept | {_PATH: _STARTUP}


def _popen(setup: Setup, real: Function, *args: Any, **kwargs: Any) -> None:
    call = _POPEN.bind(*args, **kwargs)
    given, command = call.arguments, call.arguments["args"]
    given["args"], environment = _without_isolation(command, _inherited(setup, given.get("env")))
    if given.get("env") is None and given["args"] is command:
        _export_launching_line()  # It inherits more than `os.environ` may know of.
    else:
        given["env"] = environment
    real(*call.args, **call.kwargs)
    given["self"].args = command
    setup.events.enrol(given["self"].pid)


def _execute(setup: Setup, real: Function, path: Any, argv: Any, env: Any, **kwargs: Any) -> Any:
    return real(path, *_without_isolation(argv, _inherited(setup, env)), **kwargs)


def _system(real: Function, command: Any) -> Any:
    _export_launching_line()
    return real(command)


def _put(real: Function, name: Any, value: Any) -> None:
    """`os.environ` calls this, as when the program gives its children a path of their own."""
    real(name, _with_first(_STARTUP, os.fsdecode(value)) if os.fsdecode(name) == _PATH else value)


def _unset(real: Function, name: Any) -> None:
    if os.fsdecode(name) == _PATH:
        os.putenv(name, "")
    elif os.fsdecode(name) != SETUP:
        real(name)


def pass_on(shim: str, *arguments: str) -> NoReturn:
    """A shim calls this, to become the command that it stands in for."""
    folder, name = os.path.split(shim)
    environment = dict(os.environ)
    environment["PATH"] = os.pathsep.join(_without(folder, environment.get("PATH", os.defpath)))
    environment[_PATH] = _with_first(_STARTUP, environment.get(_PATH, ""))
    os.execvpe(name, *_without_isolation([name, *arguments], environment))


def install(patches: Patches, setup: Setup) -> None:
    patches.set_environment(_additions(setup, os.environ))
    patches.wrap(subprocess.Popen, "__init__", partial(_popen, setup))
    for name in {"execve", "posix_spawn", "posix_spawnp"} & vars(os).keys():
        patches.wrap(os, name, partial(_execute, setup))
    patches.wrap(os, "system", _system)
    patches.wrap(os, "putenv", _put)
    patches.wrap(os, "unsetenv", _unset)
    patches.after_fork(setup.events.enrol)
