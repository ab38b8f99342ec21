"""Python imports this as it starts. It may be another Python, which devlint isn't installed in."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_HERE = os.path.dirname(__file__)
_OLDEST_PYTHON = (3, 10)


def _load(name: str, folders: "list[str]") -> None:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if each != _HERE]
    try:
        _load("sitecustomize", sys.path)  # The one that this hides.
    finally:
        if sys.version_info >= _OLDEST_PYTHON:
            _load("devlint", [os.path.normpath(os.path.join(_HERE, "..", "..", ".."))])
            from devlint.simulation import child

            child.join()
