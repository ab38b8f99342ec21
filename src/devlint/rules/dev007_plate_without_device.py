from __future__ import annotations

import libcst as cst

from devlint.facts import RebuiltPlate, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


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

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, Verdict):
            self.report(
                node,
                verdict,
                f"This plate's indices are on the CPU when they meet {self.met(verdict)}",
                "has no device",
                raising(verdict.failures),
                repairs.best(self.editor, verdict),
                "pass `device=` to the plate",
            )
        for rebuilt in self.verdicts(node, RebuiltPlate):
            self._report_guide(node, rebuilt)

    def _report_guide(self, node: cst.Call, verdict: RebuiltPlate) -> None:
        self.report(
            node,
            verdict,
            f"`{verdict.name}` rebuilds the model's plate without its device",
            "makes CPU indices",
            [
                (verdict.plate, "the model gives this plate a device"),
                (verdict.failures[0].at, "raises here on a GPU"),
            ],
            advice="pass `create_plates=` a function that builds the plate on the device",
        )
