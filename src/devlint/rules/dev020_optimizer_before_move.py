from __future__ import annotations

import libcst as cst

from devlint.facts import Named
from devlint.rules.base import Rule


class OptimizerBeforeMove(Rule):
    """An optimizer's state is made or loaded before its model is moved.

    The state goes to where the weights are at the time, and `Module.to` leaves it behind. The next
    `step` then raises on a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Of torch's optimizers, only `Adagrad` makes its state in its constructor, so building another
    before the move isn't reported, unless it also takes a step. Nor is anything in a project that
    moves the state by hand.

    ### Wrong

    ```python
    def fit(x, device):
        model = nn.Linear(4, 1)
        optimizer = torch.optim.Adagrad(model.parameters())
        model.to(device)
        model(x.to(device)).sum().backward()
        optimizer.step()
        return model.weight
    ```

    ### Right

    ```python
    def fit(x, device):
        model = nn.Linear(4, 1)
        model.to(device)
        optimizer = torch.optim.Adagrad(model.parameters())
        model(x.to(device)).sum().backward()
        optimizer.step()
        return model.weight
    ```

    ### Fix

    There is none. Move the model first.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, Named):
            how = "loaded" if verdict.name == "loaded" else "made"
            self.report(
                node,
                verdict,
                f"The optimizer's state is {how} on the CPU, and the model moves without it",
                f"{how} before the move",
                [
                    (
                        verdict.failures[0].at,
                        "the weights move here, so the next step raises on a GPU",
                    )
                ],
                advice="move the model first",
            )
