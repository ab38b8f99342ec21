from __future__ import annotations

import re

import libcst as cst

from devlint.flow.facts import Cause, Origin
from devlint.flow.functions import Function
from devlint.flow.values import Basis, Evidence, Kind, Value
from devlint.knowledge import words
from devlint.rules.base import Rule, failures, quote
from devlint.rules.fixes import edits
from devlint.source.brackets import brackets
from devlint.source.limits import STRING

_MOVE = re.compile(r"\.(?:to|cuda)\s*\(")
_STARTS_STATEMENT = r"(?:^|;|^\s*(?:if|elif|else|for|while|with|try)\b.*: )\s*"
_RECEIVER = re.compile(_STARTS_STATEMENT + r"[\w.\[\]\"']+(?:\([^()]*\))?$")
_ENDS_STATEMENT = re.compile(r"[ \t]*(?:;|$)", re.MULTILINE)
_STRING = re.compile(STRING, re.DOTALL)


class DiscardedMove(Rule):
    """The result of `tensor.to(...)` or `tensor.cuda()` is thrown away.

    A module moves in place, but a tensor returns a copy and stays where it was. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    Modules and objects of unknown type aren't reported.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            ramp = torch.arange(x.size(1))
            ramp.to(x.device)
            return x * ramp
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            ramp = torch.arange(x.size(1))
            ramp = ramp.to(x.device)
            return x * ramp
    ```

    ### Fix

    Assigns the result. That is safe only for an error, because code that runs today may depend on
    the tensor staying as it is.
    """

    keywords = words("to cuda")

    @classmethod
    def matters(cls, function: Function) -> bool:
        text, depth, cursor = function.text, 0, 0
        for move in _MOVE.finditer(text):
            line = text.rfind("\n", 0, move.start()) + 1
            if not _RECEIVER.search(text[line : move.start()]):
                continue
            passed, cursor = _STRING.sub("", text[cursor:line]), line
            depth += sum(map(passed.count, "([{")) - sum(map(passed.count, ")]}"))
            if depth <= 0 and _ENDS_STATEMENT.match(text, brackets(text, move.end()).end):
                return True
        return False

    def visit_Expr(self, node: cst.Expr) -> None:
        origins = self.facts.at(node.value, Cause.DISCARDED_MOVE)
        if not origins:
            return
        first, conflicts = origins[0], self.conflicts(origins)
        before, after = first.detail
        root = min(origins, key=lambda origin: origin.site.frame.depth)
        if not conflicts and not any(map(_is_tensor, (root.detail[0], _referent(root.detail[1])))):
            return
        fix = None
        # Assigning a plain tensor over a parameter raises.
        if first.name and not (
            "." in first.name and any(a.basis is Basis.OWNER for a in before.anchors)
        ):
            changes_dtype = after.dtype != before.dtype or not after.anchors
            is_sure = conflicts and not changes_dtype and not any(o.needs_cpu for o in origins)
            is_global = (
                "." not in first.name
                and first.site.frame.scope.at(first.name, first.site.tick) is None
            )
            assignment = [edits.insert(first.site.unit.tree.span(node)[0], f"{first.name} = ")]
            doubt = "" if is_sure else "later code may rely on the tensor staying as it is"
            fix = None if is_global else edits.make_fix("assign the result", assignment, doubt)
        receiver = quote(getattr(getattr(node.value, "func", None), "value", None), "the tensor")
        self.report(
            first.site,
            "error" if conflicts else "warning",
            f"The result of this call is discarded, so {receiver} stays as it is",
            "returns a copy",
            failures(conflicts),
            fix,
            "use the result",
        )


def _referent(moved: Value) -> Value:
    return moved if moved.kind is Kind.UNKNOWN else Value()


def _is_tensor(value: Value) -> bool:
    if isinstance(value.data, Origin):  # A whole batch may move in place, but a part is a tensor.
        return value.data.is_part
    return value.kind is Kind.TENSOR or bool(value.ref and value.ref.evidence is Evidence.TENSOR)
