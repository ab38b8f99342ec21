from __future__ import annotations

import libcst as cst

from devlint.facts import DeviceArgument
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs

# The message after the callee, the label and the advice.
_WORDS = {
    "constructor": ("refuses any device but the CPU", "raises on a GPU", "use `torch.tensor`"),
    "index": ("gives -1 on the CPU, which is no device", "-1 on the CPU", "use `.device`"),
    "selection": ("needs the index of a GPU", "raises a ValueError", "give it an index"),
}


class InvalidDeviceArgument(Rule):
    """A call refuses the device that it is given.

    - `torch.Tensor`, `torch.LongTensor` and their kin take no `device` but the CPU.
    - `x.get_device()` is -1 on the CPU, which `.to()` and factories refuse.
    - `torch.cuda.set_device` refuses a plain `"cuda"`.

    In that order, they raise:

        RuntimeError: legacy constructor expects device type: cpu but device type: cuda was passed
        RuntimeError: Device index must not be negative
        ValueError: Expected a torch.device with a specified index or an integer, but got:cuda

    The result of `get_device()` is followed only within its function. A missing `set_device`, which
    FSDP needs, isn't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.FloatTensor([2], device=x.device)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.FloatTensor([2]).to(x.device)
    ```

    ### Fix

    Moves the constructor's result, reads `.device`, or removes the `set_device`, since `"cuda"` is
    the current GPU already. All are unsafe: the code after them has never run on that device.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, DeviceArgument):
            message, label, advice = _WORDS[verdict.form]
            self.report(
                node,
                verdict,
                f"{self.quote(node.func, 'This call')} {message}",
                label,
                raising(verdict.failures, "on the CPU"),
                repairs.best(self.editor, verdict),
                advice,
            )
