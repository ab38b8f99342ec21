from __future__ import annotations

import libcst as cst

from devlint.facts import Named, Verdict
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


class GeneratorDeviceMismatch(Rule):
    """A generator is used to fill a tensor on another kind of device.

    `torch.Generator()` is on the CPU whatever the default device is, and doesn't move with a
    module. On a GPU:

        RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'

    A generator that is made on a GPU can't draw on the CPU either. Drawing with a CPU generator and
    moving the result isn't reported, and gives the same numbers everywhere.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            dice = torch.Generator()
            return x + torch.rand(x.shape, generator=dice, device=x.device)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            dice = torch.Generator(device=x.device)
            return x + torch.rand(x.shape, generator=dice, device=x.device)
    ```

    ### Fix

    Passes `device=`. That is unsafe, because a seed gives other numbers on a GPU. A draw on the
    CPU gets its generator's device if the result is moved at once.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, Verdict):
            self.report(
                node,
                verdict,
                f"This generator is on the CPU, but fills {self.met(verdict)}",
                "a CPU generator",
                [*raising(verdict.failures), (verdict.source, "created here")],
                repairs.best(self.editor, verdict),
                "create it on the tensor's device, or draw on the CPU and move the result",
            )
        for draw in self.verdicts(node, Named):
            generator = f"`{draw.name}`" if draw.name else "its generator"
            self.report(
                node,
                draw,
                f"This call draws on the CPU, but {generator} may be on a GPU",
                "raises on a GPU",
                (),
                repairs.best(self.editor, draw),
                "draw on the generator's device, or use a CPU generator",
            )
