from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import UnmovedModel
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


class ModelNotMoved(Rule):
    """A model stays on the CPU, and is given inputs that were moved.

    Models are built on the CPU. That goes for those from torchvision, torchaudio, timm, `torch.hub`
    and `from_pretrained` too, and for a layer that is put into a model after its move. On a GPU:

        RuntimeError: Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor) should
        be the same

    A model isn't reported if anything moves it, or if it is handed to code that devlint can't read,
    such as a library's trainer. One from `torch.hub`, a registry or an unknown builder is a
    warning, as its code may place it. Such a call's result counts as a model if it gets `.eval()`
    or `.parameters()`, and the builder is given no device. Lightning's `Trainer` leaves a module on
    the CPU after `fit`, `validate`, `test` and `predict`.

    ### Wrong

    ```python
    def predict(x, device):
        model = nn.Linear(4, 1)
        return model(x.to(device))
    ```

    ### Right

    ```python
    def predict(x, device):
        model = nn.Linear(4, 1).to(device)
        return model(x.to(device))
    ```

    ### Fix

    Adds `.to(...)` where the model is built. That is unsafe, because a hook or a wrapper may keep
    the model on the CPU on purpose.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, UnmovedModel):
            callee, label = self.quote(node.func, "This call"), "never moved"
            is_class = callee.rpartition(".")[2].lstrip("`_")[:1].isupper() and callee[0] == "`"
            is_built = is_class and m.matches(node.func, m.Name() | m.Attribute())
            subject = f"{callee} {'is built' if is_built else 'returns a model that is'} on"
            if verdict.is_sent_back:
                subject, label = "This model is brought back to", "not moved again"
            self.report(
                node,
                verdict,
                f"{subject} the CPU and meets {self.met(verdict)}",
                "added after the model has moved" if verdict.is_added else label,
                [*raising(verdict.failures[:2]), (verdict.source, "built on the CPU here")],
                repairs.best(self.editor, verdict),
                "move it to its input's device",
            )
