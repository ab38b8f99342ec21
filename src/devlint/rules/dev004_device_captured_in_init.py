from __future__ import annotations

import re

import libcst as cst

from devlint.flow.facts import Cause, Origin
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.rules.base import Rule, failures
from devlint.rules.fixes import following

_DEVICE = re.compile(r"""[.=]\s*\w*(?:device|DEVICE)|device\s*[,)]|cuda|["']cpu""")


class DeviceCapturedInInit(Rule):
    """A module stores a device in `__init__` and places tensors with it later.

    `model.to(...)`, Lightning and `DataParallel` move a module after it was built, and the stored
    device stays as it was. In a `LightningModule`, `self.device` is still the CPU during
    `__init__`. Once the module has moved:

        RuntimeError: Expected all tensors to be on the same device

    A device that is used only to build parameters isn't reported. Nor is a property, a module that
    refreshes the device in `to` or `_apply`, or a class that isn't a module.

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
    fix is unsafe if the device is a guess at any of the uses.
    """

    @classmethod
    def matters(cls, function: Function) -> bool:
        owner, text = function.owner, function.text
        if not owner or not ("device" in text.lower() or "cuda" in text or "cpu" in text):
            return False
        return function.builds and owner.is_module and _DEVICE.search(text) is not None

    def visit_Assign(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.CAPTURED_DEVICE)
        for name in dict.fromkeys(origin.name for origin in origins):
            self._check([origin for origin in origins if origin.name == name])

    visit_AnnAssign = visit_Assign

    def _check(self, origins: list[Origin]) -> None:
        groups = [
            group
            for group in following.placements_of(origins)
            if any(placement.site.frame.phase is not Phase.BUILDING for placement in group)
        ]
        conflicts = self.conflicts(placement for group in groups for placement in group)
        in_model = any(p.site.frame.in_model for group in groups for p in group)
        if not conflicts and not (in_model and origins[0].name.strip("_") == "device"):
            return
        trace = [(group[0].site, "places a tensor on it here") for group in groups]
        self.report(
            origins[0].site,
            "error" if conflicts else "warning",
            f"`self.{origins[0].name}` is set once, and goes stale when the module is moved",
            "captured here",
            [*trace[:2], *failures(conflicts[:2], "once the module has moved"), *trace[2:]],
            following.replace_placements(self.facts, groups),
            "read the device from an input or a parameter where it is used",
        )

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for origin in self.facts.at(node, Cause.EARLY_DEVICE)[:1]:
            if origin.escapes or origin.placements:
                self.report(
                    origin.site,
                    "warning",
                    "`self.device` is still the CPU in `__init__`, before Lightning moves it",
                    "always the CPU",
                    advice="read `self.device` where it is used, or make the tensor a buffer",
                )
