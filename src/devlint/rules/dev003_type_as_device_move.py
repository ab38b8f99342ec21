from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from devlint.facts import CastMove
from devlint.rules.base import Rule
from devlint.rules.fixes import repairs
from devlint.rules.fixes.codemods import atom, keyword
from devlint.rules.fixes.editor import Codemod

# `mask.type_as(x)`, and `mask.type(x.type())`
TYPE_AS = m.Call(func=m.Attribute(attr=m.Name("type_as")), args=[m.AtLeastN(n=1)])
TYPE_OF = m.Call(func=m.Attribute(attr=m.Name("type")), args=[m.AtLeastN(n=1)])
WITH_DEVICE = m.Call(args=[m.ZeroOrMore(), m.Arg(keyword=m.Name("device")), m.ZeroOrMore()])


class TypeAsDeviceMove(Rule):
    """`type_as` or `.type(x.type())` is used to move a CPU tensor.

    `type_as` copies the dtype along with the device, so a mask or an index turns into floats.
    `.type(x.type())` also forgets which GPU `x` is on, and `type_as` takes no `device` argument:

        RuntimeError: masked_fill_ only supports boolean masks, but got mask with dtype float
        TypeError: type_as() got an unexpected keyword argument 'device'

    `type_as` isn't reported for a tensor that is 0-dim, or already on the device. `.type(x.type())`
    is, as it sends even a 0-dim tensor to the current GPU, and always raises on MPS.

    The two differ in a traced graph: `type_as(x)` goes on following `x`, while `.to(x)` freezes
    the example's device and dtype. So a working `type_as` isn't reported if its package, or a
    script that loads it, traces or exports models. If other people trace yours, ignore this rule.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.linspace(0, 1, x.size(1)).type_as(x)
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x * torch.linspace(0, 1, x.size(1)).to(x)
    ```

    ### Fix

    Uses `.to(x)`, which does the same and says so. Where the result is used as a mask or an index,
    it uses `.to(x.device)`, which keeps the dtype and so is unsafe. The fix for `.type(x.type())`
    is safe only if the result always meets a tensor on the device of `x`. In
    `arange(n).type_as(x).long()` the cast goes and the factory gets `device=`, as bfloat16 would
    round the positions. That is unsafe too.
    """

    def visit_Call(self, node: cst.Call) -> None:
        if m.matches(node, TYPE_AS | TYPE_OF):
            for verdict in self.verdicts(node, CastMove):
                self._report(node, verdict, "type_as" if m.matches(node, TYPE_AS) else "type")

    def _report(self, node: cst.Call, verdict: CastMove, method: str) -> None:
        step = "raises here for floats" if verdict.makes_floats else "needs the original dtype here"
        trace = [(use, step) for use in verdict.needing_dtype]
        message = f"`{method}` moves a CPU tensor under the name of a dtype cast"
        label = f"takes both device and dtype from {self.quote(node.args[0].value)}"
        codemod = CastToMove(keeps_dtype=bool(trace))
        moved = cst.ensure_type(node.visit(codemod), cst.Call)
        shown = self.quote(moved.args[0].value, "...").strip("`")
        if m.matches(node, WITH_DEVICE):
            message, label, shown = (
                "`type_as` takes no `device` argument",
                "raises a TypeError",
                "...",
            )
        elif trace and verdict.makes_floats:
            message = f"`{method}` moves this tensor, but also turns it into floats"
        elif method == "type" and not verdict.source:
            message = "`type` is given another tensor's type name, which torch refuses on MPS"
        elif method == "type":
            message = "`type` moves a CPU tensor to the current GPU, which may be the wrong one"
        fix = repairs.best(self.editor, verdict)
        fix = fix or self.editor.fix(f"use `.to({shown})`", [(node, codemod)], verdict.doubt)
        steps = [*trace, (verdict.source, "created on the CPU here")]
        self.report(node, verdict, message, label, steps, fix, "use `.to(...)`")


class CastToMove(Codemod):
    def __init__(self, keeps_dtype: bool) -> None:
        self.keeps_dtype = keeps_dtype

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        (target, *others), func = (
            updated_node.args,
            cst.ensure_type(updated_node.func, cst.Attribute),
        )
        names = [
            argument.keyword.value if argument.keyword else "" for argument in updated_node.args
        ]
        tensor = target.value
        if target.star or names[0] == "device" or names[1:] not in ([], ["device"]):
            return updated_node
        asked = tensor.func if isinstance(tensor, cst.Call) and not tensor.args else None
        if isinstance(asked, cst.Attribute) and asked.attr.value == "type":
            tensor = asked.value
        elif func.attr.value == "type":
            return updated_node
        if others:
            dtype = keyword("dtype", cst.Attribute(atom(tensor), cst.Name("dtype")))
            arguments = [
                *[dtype.with_changes(comma=target.comma)] * (not self.keeps_dtype),
                *others,
            ]
        else:
            value = cst.Attribute(atom(tensor), cst.Name("device")) if self.keeps_dtype else tensor
            arguments = [
                target.with_changes(value=value, keyword=None, equal=cst.MaybeSentinel.DEFAULT)
            ]
        return updated_node.with_changes(
            func=func.with_changes(attr=cst.Name("to")), args=arguments
        )
