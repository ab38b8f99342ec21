from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import Named, Verdict
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs

# `state.index_select(1, order)` and `torch.index_select(state, 1, order)`
SELECTED = m.Call(func=m.Attribute(attr=m.Name("index_select")) | m.Name("index_select"))
# `state[:, :n]`
SLICED = m.Subscript()
# `state.transpose(0, 1)`, `state.expand(...)`, `state.chunk(2, 1)` and the like, which are in the
# analysis's tables, and a view that comes from another file.
OTHER_VIEW = m.Call() | m.Attribute() | m.Name()

_VIEWS = {"slice": "slice", "transpose": "transpose", "expand": "`expand`"}


class NonContiguousHiddenState(Rule):
    """An RNN's hidden state is a view that may not be contiguous.

    The CPU accepts a strided state, but cuDNN refuses it:

        RuntimeError: rnn: hx is not contiguous

    A batch slice, a transpose or an `expand` is an error if the RNN has more than one layer or
    direction, and a warning if that isn't known. A bare `index_select` result is a warning: it is
    contiguous today, but PyTorch doesn't promise that. Any callee that is given a packed sequence
    and a state counts as an RNN. `LSTMCell` and its kin accept any layout.

    ### Wrong

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.GRU(4, 4, num_layers=2)
            self.start = nn.Parameter(torch.zeros(2, 8, 4))

        def forward(self, x):
            return self.rnn(x[None], self.start[:, : len(x)])[0]
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.GRU(4, 4, num_layers=2)
            self.start = nn.Parameter(torch.zeros(2, 8, 4))

        def forward(self, x):
            return self.rnn(x[None], self.start[:, : len(x)].contiguous())[0]
    ```

    ### Fix

    Adds `.contiguous()` after the view. If other code reads the view, or may write to its memory
    before the RNN runs, the copy is made at the RNN instead. The fix is unsafe if that can't be
    done, or if the RNN may be something other than torch's own layer.
    """

    def visit_any(self, node: cst.CSTNode) -> None:
        for verdict in self.verdicts(node, Named):
            if m.matches(node, SELECTED):
                self._report(node, verdict, "index_select")
            elif m.matches(node, SLICED | OTHER_VIEW):
                self._report(node, verdict, verdict.name)

    def _report(self, node: cst.CSTNode, verdict: Verdict, operation: str) -> None:
        raises = verdict.rating.severity == "error"
        message = "An `index_select` result is used as an RNN state, but its layout isn't promised"
        if operation in _VIEWS:
            verb = "leaves" if raises else "can leave"
            message = f"This {_VIEWS[operation]} {verb} an RNN's hidden state non-contiguous"
        step = "cuDNN raises here" if raises else "cuDNN needs a contiguous state here"
        trace = [
            *((rnn.at, step) for rnn in verdict.failures),
            (verdict.source, "the view is made here"),
        ]
        fix, advice = repairs.best(self.editor, verdict), "call `.contiguous()` on the state"
        self.report(node, verdict, message, "not made contiguous", trace, fix, advice)
