from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.facts import DoubleOnMps, DoubleWeight
from devlint.rules.base import Rule
from devlint.rules.fixes import choosing, porting, repairs

_DOUBT = "on MPS the result has less precision"


class Float64OnMps(Rule):
    """A float64 tensor goes to a device that may be MPS, which has no such dtype.

    NumPy makes float64 arrays unless it is told otherwise, and `torch.from_numpy` keeps that:

        TypeError: Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't
        support float64. Please use float32 instead.

    It is reported only where the code lets the device be MPS, by name or as
    `torch.accelerator.current_accelerator()`. In such a program, the devices of models, batches and
    settings count too, and so do float64 buffers and parameters. A function that compares a device
    with `"mps"` is taken to deal with it. A float64 tensor that goes to a model's device only to be
    cast there is reported in any project.

    ### Wrong

    ```python
    device = torch.device("mps" if torch.backends.mps.is_available() else "cpu")

    def blank(count):
        return torch.from_numpy(np.zeros(count)).to(device).float()
    ```

    ### Right

    ```python
    device = torch.device("mps" if torch.backends.mps.is_available() else "cpu")

    def blank(count):
        return torch.from_numpy(np.zeros(count)).float().to(device)
    ```

    ### Fix

    Casts first, where a cast follows the move. Otherwise it asks for float32 on MPS alone, so that
    other devices keep their precision. It is unsafe. A helper that is given other dtypes too has no
    fix, and neither has a buffer.
    """

    def visit_Call(self, node: cst.Call) -> None:
        for verdict in self.verdicts(node, DoubleOnMps):
            verb = "is sent to" if verdict.is_moved else "is made on"
            message = f"A float64 tensor {verb} a device that may be MPS"
            advice = "cast it to float32 first, or keep it on the CPU"
            self.report(
                node, verdict, message, "raises on MPS", (), self._fix(node, verdict), advice
            )

        for weight in self.verdicts(node, DoubleWeight):
            message = "A float64 buffer or parameter goes with its model, whose device may be MPS"
            others = [(each, "so does this one") for each in weight.others]
            self.report(node, weight, message, "raises on MPS", others, None, "cast it to float32")

    def _fix(self, node: cst.Call, verdict: DoubleOnMps) -> Fix | None:
        editor, func, torch = self.editor, node.func, choosing.torch_name(self.editor)
        if verdict.later_cast and isinstance(func, cst.Attribute) and func.attr.value == "to":
            return porting.cast_first(editor, node, verdict.later_cast, _DOUBT)
        added = choosing.additions(editor, None, verdict.at)
        if added is None or not verdict.is_always:
            return None
        test = choosing.question(editor, "mps")
        if verdict.device:
            test = f"{choosing.type_of(editor, verdict.device)} == {choosing.quoted(editor, 'mps')}"
        otherwise = "None" if verdict.is_moved else f"{torch}.float64"
        dtype = f"{torch}.float32 if {test} else {otherwise}"
        if verdict.dtype:
            edits = [Edit(dtype, *verdict.dtype[1:])]
        elif not verdict.is_moved and isinstance(func, cst.Attribute):
            edits = [Edit(f"to({dtype})", editor.span(func.attr).start, editor.span(node).end)]
        else:
            edits = editor.edits(node, repairs.add_keyword(editor, node, "dtype", dtype)[1])
        return editor.assemble("use float32 on MPS", added + edits, _DOUBT, [node])
