from __future__ import annotations

import re

import libcst as cst

from devlint.flow.facts import Cause, Escape
from devlint.flow.frame import Call
from devlint.flow.functions import Function
from devlint.knowledge import words
from devlint.rules import triggers
from devlint.rules.base import Rule
from devlint.rules.fixes import edits
from devlint.source.tree import code_of

_WEIGHTS = re.compile(r"weight|model|checkpoint|ckpt|state_dict", re.IGNORECASE)


class LoadWithoutMapLocation(Rule):
    """`torch.load` reads weights without a `map_location`.

    It puts each tensor back on the device that it was saved from. That fills the first GPU, and
    on a machine without it:

        RuntimeError: Attempting to deserialize object on a CUDA device but
        torch.cuda.is_available() is False

    It is reported when the result goes into a model or to a chosen device, or is kept and comes
    from a path that is named like weights. Other data isn't reported.

    ### Wrong

    ```python
    def restore(model, path):
        model.load_state_dict(torch.load(path))
    ```

    ### Right

    ```python
    def restore(model, path):
        model.load_state_dict(torch.load(path, map_location="cpu"))
    ```

    ### Fix

    Passes `map_location="cpu"`. That is safe only when the result goes straight into
    `load_state_dict`, which copies the weights to where the model is.
    """

    keywords = words("load")

    @classmethod
    def matters(cls, function: Function) -> bool:
        calls = triggers.library_calls(function, cls.keywords)
        loads = (call for call in calls if call.name == "torch.load")
        return any("map_location" not in call.arguments.outermost for call in loads)

    def visit_Call(self, node: cst.Call) -> None:
        origins = self.facts.at(node, Cause.LOAD)
        uses = [use for origin in origins for use in origin.uses]
        if origins and not uses and node.args and _WEIGHTS.search(code_of(node.args[0])):
            kept = (escape for origin in origins for escape in origin.escapes)
            uses = [
                (site, how.value) for how, site in kept if how in (Escape.RETURNED, Escape.STORED)
            ]
        if not uses:
            return
        is_straight = all(
            isinstance(call, Call) and _goes_straight_in(node, call) for _, call in uses
        )
        doubt = "" if is_straight else "other uses of the result may expect the saved device"
        changes = edits.add_keyword(origins[0].site, "map_location", '"cpu"')
        self.report(
            origins[0].site,
            "warning",
            "`torch.load` without `map_location` needs the device that the file was saved from",
            "restores each tensor to its old device",
            [
                (site, call if isinstance(call, str) else "loaded into a model here")
                for site, call in uses
            ],
            edits.make_fix('pass `map_location="cpu"`', changes, doubt),
        )


def _goes_straight_in(load: cst.Call, call: Call) -> bool:
    if not call.node.args:
        return False
    given = call.node.args[0].value
    while isinstance(given, cst.Subscript):
        given = given.value
    copies = "assign" not in call.keywords and len(call.positional) < 3
    return given is load and copies and code_of(call.node.func).endswith(".load_state_dict")
