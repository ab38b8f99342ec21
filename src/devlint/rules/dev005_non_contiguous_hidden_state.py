from __future__ import annotations

import libcst as cst

from devlint.facts import StridedState
from devlint.rules.base import Rule
from devlint.rules.fixes.codemods import AppendMethod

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

    reads = (StridedState,)

    def visit_Call(self, node: cst.CSTNode) -> None:
        for fact in self.facts(node, StridedState):
            message = (
                "An `index_select` result is used as an RNN state, but its layout isn't promised"
            )
            if fact.operation in _VIEWS:
                verb = "leaves" if fact.raises else "can leave"
                message = (
                    f"This {_VIEWS[fact.operation]} {verb} an RNN's hidden state non-contiguous"
                )
            step = "cuDNN raises here" if fact.raises else "cuDNN needs a contiguous state here"
            changes = [(self.editor.node(at), AppendMethod("contiguous")) for at in fact.copies]
            where = "" if fact.copies == (fact.at,) else " at the RNN"
            self.report(
                node,
                "error" if fact.raises else "warning",
                message,
                "not made contiguous",
                [*((rnn, step) for rnn in fact.rnns), (fact.source, "the view is made here")],
                self.editor.fix(f"add `.contiguous()`{where}", changes, fact.doubt),
                "call `.contiguous()` on the state",
            )

    visit_Subscript = visit_Attribute = visit_Name = visit_Call
