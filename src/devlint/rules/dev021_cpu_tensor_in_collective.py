from __future__ import annotations

import libcst as cst

from devlint.facts import Collective
from devlint.rules.base import Rule, raising
from devlint.rules.fixes import repairs


class CpuTensorInCollective(Rule):
    """A CPU tensor is given to a collective of a group that has only NCCL.

    NCCL works on GPU memory, so it refuses even a scalar. Since torch 2.6, it is also all that
    `init_process_group()` starts on a machine with a GPU, if no backend is named:

        RuntimeError: No backend type associated with device type cpu

    The group has to be started in this file, or in one that is loaded with it. It is a warning if
    only a caller starts it, or if the project has another backend too. Nothing is reported for a
    backend that comes from a setting, a group that a framework starts, or a call with a `group`.

    ### Wrong

    ```python
    def total(loss, device):
        torch.distributed.init_process_group("nccl")
        summed = torch.tensor([loss])
        torch.distributed.all_reduce(summed)
        return summed.item()
    ```

    ### Right

    ```python
    def total(loss, device):
        torch.distributed.init_process_group("nccl")
        summed = torch.tensor([loss]).to(device)
        torch.distributed.all_reduce(summed)
        return summed.item()
    ```

    ### Fix

    Moves the tensor to a device that is in scope, or to the current GPU if the project calls
    `set_device`. That is unsafe, because later code may need the tensor on the CPU.
    """

    def visit_any(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, Collective):
            self.report(
                node,
                verdict,
                f"{self.quote(node, 'This tensor')} is on the CPU, but is sent through NCCL",
                "a CPU tensor",
                [
                    *raising(verdict.failures, "under NCCL"),
                    (verdict.started, "the group is started here"),
                    (verdict.source, "created here"),
                ],
                repairs.best(self.editor, verdict),
                'move it to the GPU of this process, or use the backend "cpu:gloo,cuda:nccl"',
            )
