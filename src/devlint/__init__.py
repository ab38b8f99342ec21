"""Find, explain and fix PyTorch device bugs without running the code.

The names in `__all__` are the public API. Every submodule is internal and may change.

PYTEST_DONT_REWRITE, as a simulated child has imported this before its pytest starts.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from devlint.api import check_paths, check_source, fix_source
    from devlint.diagnostic import Diagnostic

__version__ = "0.1.0"
__all__ = ["Diagnostic", "check_paths", "check_source", "fix_source"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'devlint' has no attribute {name!r}")
    home = "devlint.diagnostic" if name == "Diagnostic" else "devlint.api"
    return getattr(import_module(home), name)
