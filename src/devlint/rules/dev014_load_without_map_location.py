from __future__ import annotations

import libcst as cst

from devlint.facts import UnmappedLoad
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs


class LoadWithoutMapLocation(Rule):
    """`torch.load` reads weights without a `map_location`.

    It puts each tensor back on the device that it was saved from. That fills the first GPU, and
    on a machine without it:

        RuntimeError: Attempting to deserialize object on a CUDA device but
        torch.cuda.is_available() is False

    It is reported when the result goes into a model, or is named like weights and is moved or
    kept. Other data isn't reported. Nor is a load behind a test for the GPU, or one of a file
    that the same run has saved.

    `map_location=None` maps nothing, so a parameter that is handed on counts if one of the
    project's calls leaves it at None. `torch.hub.load_state_dict_from_url` is a load too.

    ### Wrong

    ```python
    def restore(model, path):
        model.load_state_dict(torch.load(path))
    ```

    ### Right

    ```python
    def restore(model, path):
        model.load_state_dict(torch.load(path, map_location="cpu"))
    ```

    ### Fix

    Passes `map_location="cpu"`. That is unsafe, because what takes the result may keep the tensors
    where they are. `load_state_dict` of a plain module copies them to where the model is.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, UnmappedLoad):
            callee = self.quote(node.func, "This load")
            self.report(
                node,
                verdict,
                f"{callee} without `map_location` needs the device that the file was saved from",
                "restores each tensor to its old device",
                [(at, f"{how} here") for how, at in verdict.uses],
                repairs.best(self.editor, verdict),
                'pass `map_location="cpu"`',
            )
