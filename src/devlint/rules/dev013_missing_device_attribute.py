from __future__ import annotations

import libcst as cst

from devlint.flow.facts import Cause
from devlint.flow.functions import Function
from devlint.knowledge import words
from devlint.rules.base import Rule
from devlint.rules.fixes import following


class MissingDeviceAttribute(Rule):
    """A module reads `self.device`, which nothing defines.

    `LightningModule` and Hugging Face models have a `device`, but `nn.Module` has none:

        AttributeError: 'Model' object has no attribute 'device'

    A class with a base or mixin that can't be resolved isn't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1), device=self.device)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1), device=x.device)
    ```

    ### Fix

    Reads the device of the tensor that the value meets. It is unsafe when that is a guess.
    """

    keywords = words("device")

    @classmethod
    def matters(cls, function: Function) -> bool:
        own = function.definition.parameters[:1]
        if not (function.owner and own and f"{own[0]}.device" in function.text):
            return False
        return function.owner.lacks_device

    def visit_Attribute(self, node: cst.Attribute) -> None:
        origins = self.facts.at(node, Cause.MISSING_DEVICE)
        if not origins:
            return
        function = origins[0].site.frame.function
        name = function.owner.name if function and function.owner else "This module"
        self.report(
            origins[0].site,
            "error",
            f"`{name}` has no `device` attribute",
            "raises an AttributeError",
            fix=following.replace_device(self.facts, origins),
            advice="read the device from an input or a parameter",
        )
