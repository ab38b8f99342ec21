from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import CapturedDevice, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs

# `self.device = device`, alone or as in `self.device, self.size = device, size`
_ATTRIBUTE = m.Attribute() | m.Tuple() | m.List()
STORED = m.Assign(
    targets=[m.ZeroOrMore(), m.AssignTarget(_ATTRIBUTE), m.ZeroOrMore()]
) | m.AnnAssign(target=_ATTRIBUTE)
# Lightning's `self.device`
OWN_DEVICE = m.Attribute(attr=m.Name("device"))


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

    def visit_Assign(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, CapturedDevice) if m.matches(node, STORED) else ():
            uses = [(use, "places a tensor on it here") for use in verdict.uses]
            self.report(
                node,
                verdict,
                f"`self.{verdict.name}` is set once, and goes stale when the module is moved"
                + self.meets(verdict, "; a tensor on it meets"),
                "captured here",
                [*uses[:2], *raising(verdict.failures[:2], "once the module has moved"), *uses[2:]],
                repairs.best(self.editor, verdict),
                "read the device from an input or a parameter where it is used",
            )

    visit_AnnAssign = visit_Assign

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for verdict in self.verdicts(node, Verdict) if m.matches(node, OWN_DEVICE) else ():
            self.report(
                node,
                verdict,
                "`self.device` is still the CPU in `__init__`, before Lightning moves it",
                "always the CPU",
                advice="read `self.device` where it is used, or make the tensor a buffer",
            )
