from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit
from devlint.flow.facts import Cause, Origin
from devlint.flow.functions import Function
from devlint.knowledge import ecosystem
from devlint.rules.base import Rule, failures, met
from devlint.rules.fixes import edits, moving
from devlint.source.tree import dotted


class PlateWithoutDevice(Rule):
    """A Pyro plate's indices are on the CPU and meet a tensor that may be on a GPU.

    `pyro.plate` creates its indices on the CPU unless it is given a device. An autoguide rebuilds
    the model's plates without theirs, and its indices then replace the model's. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Indices that are unused, or only go inside square brackets, aren't reported.

    ### Wrong

    ```python
    def model(x):
        with pyro.plate("rows", len(x), subsample_size=2) as rows:
            return x.index_select(0, rows)
    ```

    ### Right

    ```python
    def model(x):
        with pyro.plate("rows", len(x), subsample_size=2, device=x.device) as rows:
            return x.index_select(0, rows)
    ```

    ### Fix

    Passes `device=`, or moves the indices where they are used if they also index CPU data. For an
    autoguide there is no fix: give it `create_plates=`, to build the plates on the device.
    """

    @classmethod
    def matters(cls, function: Function) -> bool:
        if "Auto" not in function.text and "as" not in function.definition.words:
            return False
        names = (str(function.module.resolve(each)) for each in function.definition.called)
        return any(
            name.startswith(ecosystem.AUTOGUIDE_PACKAGES)
            or (name in ecosystem.PLATES and "as" in function.definition.words)
            for name in names
        )

    def visit_Call(self, node: cst.Call) -> None:
        origins = self.facts.at(node, Cause.PLATE)
        if conflicts := self.conflicts(origins):
            self.report(
                origins[0].site,
                "error",
                f"This plate's indices are on the CPU when they meet {met(conflicts[0])}",
                "has no device",
                failures(conflicts),
                moving.best(self.facts, origins, _place),
                "pass `device=` to the plate",
            )
        for guide in self.facts.at(node, Cause.AUTOGUIDE)[:1]:
            plates = [plate for plate in guide.detail if plate.uses]
            if plates and not any(map(_adds_part, (site.node for _, site in guide.escapes))):
                self.report(
                    guide.site,
                    "error",
                    f"`{guide.name}` rebuilds the model's plate without its device",
                    "makes CPU indices",
                    [
                        (plates[0].site, "the model gives this plate a device"),
                        (plates[0].uses[0][0], "raises here on a GPU"),
                    ],
                    advice="pass `create_plates=` a function that builds the plate on the device",
                )


def _adds_part(node: cst.CSTNode) -> bool:
    """The parts of an `AutoGuideList` get their plates from the list."""
    return isinstance(node, cst.Call) and (dotted(node.func) or "").endswith((".append", ".add"))


def _place(origin: Origin, device: str) -> tuple[str, list[Edit]]:
    return f"pass `device={device}`", edits.add_keyword(origin.site, "device", device)
