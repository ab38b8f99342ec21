from __future__ import annotations

import libcst as cst

from devlint.facts import CpuGenerator
from devlint.rules.base import Rule, certainty, failures
from devlint.rules.fixes import moves


class GeneratorDeviceMismatch(Rule):
    """A CPU generator is used to fill a tensor that may be on a GPU.

    `torch.Generator()` is on the CPU whatever the default device is, and doesn't move with a
    module. On a GPU:

        RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'

    Drawing on the CPU and moving the result isn't reported, and gives the same numbers everywhere.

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

    Passes `device=`. That is unsafe, because a seed gives other numbers on a GPU.
    """

    reads = (CpuGenerator,)

    def visit_Call(self, node: cst.Call) -> None:
        for fact in self.facts(node, CpuGenerator):
            self.report(
                node,
                certainty(fact),
                f"This generator is on the CPU, but fills {self.met(fact.meetings)}",
                "a CPU generator",
                [*failures(fact.meetings), (fact.source, "created here")],
                moves.best(self.editor, fact),
                "create it on the tensor's device, or draw on the CPU and move the result",
            )
