from __future__ import annotations

import libcst as cst

from devlint.facts import Named, PlainAttribute
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs
from devlint.rules.fixes.registering import MoveInside, RegisterBuffer


class UnregisteredTensor(Rule):
    """A tensor is kept in a plain attribute, so it doesn't move with its module.

    `Module.to` moves parameters, buffers and submodules, and nothing else. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    `nn.Parameter(...).to(device)` is reported too: if the move happens, the result is a plain
    tensor that the optimizer and checkpoints never see. An attribute that is moved where it is
    used, or is 0-dim and used in arithmetic, isn't reported.

    One that holds a constructor's argument is reported if the project passes a CPU tensor. If
    nothing in the project builds the module, an argument declared as a tensor draws a warning.

    Moving a parent calls a child's `_apply`, and not its own `to`, so what that moves stays behind.
    A setter that nothing calls moves nothing.

    ### Wrong

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.ones(4)

        def forward(self, x):
            return x * self.scale
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("scale", torch.ones(4), persistent=False)

        def forward(self, x):
            return x * self.scale
    ```

    ### Fix

    Uses `register_buffer(..., persistent=False)`, so that the tensor moves once. That is unsafe:
    `.half()` casts buffers, and DDP overwrites them from rank 0. Where it can't be a buffer, the
    tensor is moved where it is used. Moving a tensor inside `nn.Parameter(...)` is unsafe because
    it adds a checkpoint key.
    """

    def visit_Assign(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, PlainAttribute):
            name = f"`self.{verdict.name}`" if verdict.name else self.quote(node, "This attribute")
            place = "where it was created" if verdict.is_placed else "on the CPU"
            when = "once the module has moved" if verdict.is_placed else "on a GPU"
            changes = [(node, RegisterBuffer())] if verdict.can_be_buffer else []
            doubt = "`.half()` casts buffers, and DDP overwrites them from rank 0"
            fix = self.editor.fix("register it as a buffer", changes, doubt)
            other, fix = self.met(verdict), fix or repairs.best(self.editor, verdict)
            self.report(
                node,
                verdict,
                f"{name} is a plain tensor that stays {place}, but it meets {other}",
                "neither a parameter nor a buffer" if verdict.in_module else "never moved",
                [*raising(verdict.failures, when), (verdict.source, "created here")],
                fix,
                "register it as a buffer, or " * verdict.in_module + "move it where it is used",
            )

    visit_AnnAssign = visit_Attribute = visit_Assign

    def visit_Call(self, node: cst.Call) -> None:
        self.visit_Assign(node)
        for verdict in self.verdicts(node, Named):
            doubt = "it adds a checkpoint key, and the optimizer will train it"
            self.report(
                node,
                verdict,
                f"`self.{verdict.name}` stops being a parameter if this call moves it",
                "gives a plain tensor",
                fix=self.editor.fix(
                    "move the tensor before wrapping it", [(node, MoveInside())], doubt
                ),
                advice="move the tensor before wrapping it in `nn.Parameter`",
            )
