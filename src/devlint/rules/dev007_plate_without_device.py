from __future__ import annotations

import libcst as cst

from devlint.facts import CpuIndices, RebuiltPlate
from devlint.rules.base import Rule, failures
from devlint.rules.fixes import moves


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

    Passes `device=`, or moves the indices where they are used if they also index CPU data. Both are
    unsafe. For an autoguide there is no fix: give it `create_plates=`, to build the plates on the
    device.
    """

    reads = (CpuIndices, RebuiltPlate)

    def visit_Call(self, node: cst.Call) -> None:
        for fact in self.facts(node, CpuIndices):
            self.report(
                node,
                "error",
                f"This plate's indices are on the CPU when they meet {self.met(fact.meetings)}",
                "has no device",
                failures(fact.meetings),
                moves.best(self.editor, fact),
                "pass `device=` to the plate",
            )
        for rebuilt in self.facts(node, RebuiltPlate):
            self.report(
                node,
                "error",
                f"`{rebuilt.guide}` rebuilds the model's plate without its device",
                "makes CPU indices",
                [
                    (rebuilt.plate, "the model gives this plate a device"),
                    (rebuilt.use, "raises here on a GPU"),
                ],
                advice="pass `create_plates=` a function that builds the plate on the device",
            )
