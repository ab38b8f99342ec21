"""Models of the calls that the analysis cannot look into, driven by the tables in `knowledge`.

A module's `model` takes a qualified name, and gives the function that evaluates its calls, if any.
"""

from collections.abc import Callable

from devlint.flow.summary import Call
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import Value

# It is given the qualified name too, and returns None to leave the call to the next one.
Model = Callable[[Frame, Call, str], Value | None]
