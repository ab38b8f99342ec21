from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix
from devlint.facts import Named
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs

_MESSAGES = {
    "workers": "This loader's data is moved to the GPU, which its forked workers can't use",
    "pinned": "This loader pins its batches, but its data is on the GPU",
    "shuffled": "This call shuffles with a CPU generator, but the default device may be a GPU",
}
_MOVE_LATER = "keep the data on the CPU, and move each batch in the loop"


class LoaderDeviceConflict(Rule):
    """A loader's settings need the CPU, but its data or the default device is on a GPU.

    A dataset or `collate_fn` that gives GPU tensors fails in forked workers, and under
    `pin_memory=True`. Shuffling and `random_split` fail under a CUDA default device:

        RuntimeError: Cannot re-initialize CUDA in forked subprocess
        RuntimeError: cannot pin 'torch.cuda.FloatTensor' only dense CPU tensors can be pinned
        RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'

    Workers are an error only if the project asks for `"fork"`, and otherwise a warning, since that
    isn't the default on macOS, on Windows or from Python 3.14 on. They aren't reported if the
    project starts them in another way, or if their number is computed.

    ### Wrong

    ```python
    def total(rows, device):
        data = torch.utils.data.TensorDataset(rows.to(device))
        loader = torch.utils.data.DataLoader(data, 2, pin_memory=True)
        return sum(batch.sum() for (batch,) in loader)
    ```

    ### Right

    ```python
    def total(rows, device):
        data = torch.utils.data.TensorDataset(rows)
        loader = torch.utils.data.DataLoader(data, 2, pin_memory=True)
        return sum(batch.to(device).sum() for (batch,) in loader)
    ```

    ### Fix

    For shuffling, it passes a generator on the default device. That is unsafe, because
    `torch.manual_seed` then no longer sets the order. There is none for the other conflicts.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, Named):
            is_shuffled = verdict.name == "shuffled"
            self.report(
                node,
                verdict,
                _MESSAGES[verdict.name],
                "raises on a GPU",
                [(verdict.source, "gives a tensor on the GPU here")],
                self._pass_generator(node) if is_shuffled else None,
                "pass a `generator` on the default device" if is_shuffled else _MOVE_LATER,
            )

    def _pass_generator(self, node: cst.Call) -> Fix | None:
        torch = self.editor.units.imported_as("torch")
        generator = f"{torch}.Generator({torch}.empty(0).device)"
        changes = [repairs.add_keyword(self.editor, node, "generator", generator)] if torch else []
        doubt = "`manual_seed` no longer sets the order"
        return self.editor.fix("pass a generator on the default device", changes, doubt)
