from __future__ import annotations

import libcst as cst

from devlint.facts import Named
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs


class MissingDeviceAttribute(Rule):
    """A module reads `self.device`, which nothing defines.

    `LightningModule` and Hugging Face models have a `device`, but `nn.Module` has none:

        AttributeError: 'Model' object has no attribute 'device'

    A class with a base or mixin that can't be resolved isn't reported. It is only a warning if some
    code assigns `model.device`, as a trainer may.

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

    Reads the device of the tensor that the value meets. That is [safe](accuracy.md#fixes) if they
    always meet in the same function.
    """

    def visit_Attribute(self, node: cst.Attribute) -> None:
        for verdict in self.verdicts(node, Named):
            self.report(
                node,
                verdict,
                f"`{verdict.name}` has no `device` attribute",
                "raises an AttributeError",
                fix=repairs.best(self.editor, verdict),
                advice="read the device from an input or a parameter",
            )
