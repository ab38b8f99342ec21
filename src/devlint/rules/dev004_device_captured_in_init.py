from __future__ import annotations

import libcst as cst

from devlint.facts import CapturedDevice, EarlyDevice
from devlint.rules.base import Rule, failures
from devlint.rules.fixes import moves


class DeviceCapturedInInit(Rule):
    """A module stores a device in `__init__` and places tensors with it later.

    `model.to(...)`, Lightning and `DataParallel` move a module after it was built, and the stored
    device stays as it was. In a `LightningModule`, `self.device` is still the CPU during
    `__init__`. Once the module has moved:

        RuntimeError: Expected all tensors to be on the same device

    A device that is used only to build parameters isn't reported. Nor is a property, a module that
    refreshes the device in `to` or `_apply`, or a class that isn't a module. Sending an input to
    the device and the result back to the input's isn't reported either.

    ### Wrong

    ```python
    class Model(nn.Module):
        def __init__(self, device="cpu"):
            super().__init__()
            self.device = device

        def forward(self, x):
            return x + torch.ones(x.size(1), device=self.device)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def __init__(self, device="cpu"):
            super().__init__()
            self.device = device

        def forward(self, x):
            return x + torch.ones(x.size(1), device=x.device)
    ```

    ### Fix

    Reads the live device at each use, and leaves the attribute for other code that reads it. The
    fix is [safe](accuracy.md#fixes) if each tensor always meets that device in the function that
    places it.
    """

    reads = (CapturedDevice, EarlyDevice)

    def visit_Assign(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, CapturedDevice):
            uses = [(use, "places a tensor on it here") for use in fact.uses]
            self.report(
                node,
                "error" if fact.meetings else "warning",
                f"`self.{fact.name}` is set once, and goes stale when the module is moved"
                + self.meets(fact.meetings, "; a tensor on it meets"),
                "captured here",
                [*uses[:2], *failures(fact.meetings[:2], "once the module has moved"), *uses[2:]],
                moves.best(self.editor, fact),
                "read the device from an input or a parameter where it is used",
            )

    visit_AnnAssign = visit_Assign

    def visit_Attribute(self, node: cst.Attribute) -> None:
        if self.facts(node, EarlyDevice):
            self.report(
                node,
                "warning",
                "`self.device` is still the CPU in `__init__`, before Lightning moves it",
                "always the CPU",
                advice="read `self.device` where it is used, or make the tensor a buffer",
            )
