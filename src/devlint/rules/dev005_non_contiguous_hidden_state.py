from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Fix
from devlint.flow.facts import Cause, Operand, Origin, Site
from devlint.flow.functions import Function
from devlint.flow.values import Kind
from devlint.rules.base import Rule, sources
from devlint.rules.fixes import edits

_MAKES_VIEW = re.compile(
    r"\[[^\[\]]*(?:,[^\[\]]*:|:[^\[\]]*,)|\.t\(|transpose|permute|swapaxes|movedim|expand"
    r"|broadcast_to|index_select|narrow|chunk|split|unbind"
)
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

    Adds `.contiguous()` after the view, or at the RNN if something is written in place between
    the two. The fix is unsafe when it has to copy a view that is written through.
    """

    @classmethod
    def matters(cls, function: Function) -> bool:
        return function.module.mentions_rnn and _MAKES_VIEW.search(function.text) is not None

    def visit_Call(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.VIEW)
        uses = [
            (site, operand, states)
            for origin in origins
            for site, (operand, states) in origin.uses
            if states != 1 or origin.detail.with_one_layer or origin.detail.operation not in _VIEWS
        ]
        if not uses:
            return
        view = origins[0].detail
        raises = view.operation in _VIEWS and any(states for _, _, states in uses)
        if view.operation not in _VIEWS:
            message = (
                "An `index_select` result is used as an RNN state, but its layout isn't promised"
            )
        else:
            verb = "leaves" if raises else "can leave"
            message = f"This {_VIEWS[view.operation]} {verb} an RNN's hidden state non-contiguous"
        step = "cuDNN raises here" if raises else "cuDNN needs a contiguous state here"
        self.report(
            origins[0].site,
            "error" if raises else "warning",
            message,
            "not made contiguous",
            [*((site, step) for site, _, _ in uses), *sources(origins[0], "the view is made here")],
            _fix(origins, [(site, operand) for site, operand, _ in uses]),
            "call `.contiguous()` on the state",
        )

    visit_Subscript = visit_Attribute = visit_Name = visit_Call


def _fix(origins: list[Origin], uses: list[tuple[Site, Operand]]) -> Fix | None:
    first = origins[0].site
    is_shared = any(origin.written for origin in origins) or any(
        first.tick <= tick < site.tick
        for site, _ in uses
        if site.frame is first.frame
        for tick in first.frame.writes
    )
    value = first.frame.values.get(first.node)
    is_tensor = value is not None and not value.is_container and not value.doubtful
    is_tensor |= isinstance(first.node, cst.Subscript) and len(first.node.slice) > 1
    at_view = edits.append_method(first, "contiguous") if is_tensor else []
    if at_view and not is_shared:
        return edits.make_fix("add `.contiguous()`", at_view)
    changes = []
    for site, (node, state) in uses:
        is_single = state.kind in (Kind.TENSOR, Kind.UNKNOWN) and not state.doubtful
        if node is None or not is_single or not site.frame.is_checked:
            doubt = "the copy won't share later writes with the original"
            return edits.make_fix("add `.contiguous()`", at_view, doubt) if at_view else None
        changes += edits.append_method(site.at(node), "contiguous")
    return edits.make_fix("add `.contiguous()` at the RNN", changes)
