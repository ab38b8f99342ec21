"""Codemods that rewrite `.cuda()` and CUDA's tensor types for any device."""

from __future__ import annotations

import libcst as cst

from devlint.rules.fixes.codemods import AddKeyword, method_call
from devlint.rules.fixes.editor import Codemod


class CudaToMove(Codemod):
    """Without a device, the argument stays. One that `takes_index` is called with it."""

    def __init__(self, device: str = "", takes_index: bool = False) -> None:
        self.device, self.takes_index = device, takes_index

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments = list(updated_node.args)
        given = [a for a in arguments if a.keyword is None or a.keyword.value == "device"]
        if self.device:
            device = cst.parse_expression(self.device)
            if self.takes_index:
                device = cst.Call(device, [cst.Arg(given[0].value)])
            if given:
                arguments[arguments.index(given[0])] = given[0].with_changes(value=device)
            else:
                arguments.insert(0, cst.Arg(device))
        return updated_node.with_changes(
            func=updated_node.func.with_changes(attr=cst.Name("to")), args=arguments
        )


class CastToMove(Codemod):
    """`x.type(torch.cuda.LongTensor)` becomes `x.to(device, torch.long)`."""

    def __init__(self, *arguments: str) -> None:
        self.arguments = [cst.Arg(cst.parse_expression(each)) for each in arguments]

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        func = updated_node.func.with_changes(attr=cst.Name("to"))
        return updated_node.with_changes(func=func, args=self.arguments)


class Recall(Codemod):
    """Calls something else if `callee` is given, with these keywords in place of `dropped`."""

    def __init__(
        self, callee: str, keywords: dict[str, str], margin: str | None, dropped: str = ""
    ) -> None:
        self.callee, self.keywords, self.margin, self.dropped = callee, keywords, margin, dropped

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        kept = [a for a in updated_node.args if not (a.keyword and a.keyword.value == self.dropped)]
        if kept and len(kept) < len(updated_node.args):
            last = updated_node.args[-1]
            kept[-1] = kept[-1].with_changes(
                comma=last.comma, whitespace_after_arg=last.whitespace_after_arg
            )
        call = updated_node.with_changes(args=kept or [cst.Arg(cst.Integer("0"))])
        for name, value in self.keywords.items():
            call = AddKeyword(name, value, self.margin).leave_Call(call, call)
        return call.with_changes(func=cst.parse_expression(self.callee)) if self.callee else call


class CopyFromCpu(Codemod):
    """The CPU's twin of a legacy constructor tells sizes from data in the same way."""

    def __init__(self, callee: str, device: str) -> None:
        self.callee, self.device = callee, device

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        made = updated_node.with_changes(func=cst.parse_expression(self.callee))
        return method_call(made, "to", self.device)


class MoveAfterwards(Codemod):
    """`torch.LongTensor([1], device=d)` becomes `torch.LongTensor([1]).to(d)`."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        *kept, device = updated_node.args
        if kept:
            kept[-1] = kept[-1].with_changes(
                comma=device.comma, whitespace_after_arg=device.whitespace_after_arg
            )
        move = method_call(updated_node.with_changes(args=kept, lpar=(), rpar=()), "to")
        return move.with_changes(
            args=[cst.Arg(device.value)], lpar=updated_node.lpar, rpar=updated_node.rpar
        )


class ReadDevice(Codemod):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        return updated_node.func.with_changes(
            attr=cst.Name("device"), lpar=updated_node.lpar, rpar=updated_node.rpar
        )


class DropAttribute(Codemod):
    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        value = updated_node.value
        return value.with_changes(
            lpar=[*updated_node.lpar, *value.lpar], rpar=[*value.rpar, *updated_node.rpar]
        )
