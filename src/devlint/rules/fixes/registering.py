"""Codemods that make a module own its tensors and layers, so that they move with it."""

from __future__ import annotations

import libcst as cst

from devlint.rules.fixes.codemods import atom, keyword, parenthesised
from devlint.rules.fixes.editor import Codemod


class RegisterBuffer(Codemod):
    def leave_Assign(
        self, original_node: cst.Assign, updated_node: cst.Assign
    ) -> cst.BaseSmallStatement:
        target = updated_node.targets[0].target
        if len(updated_node.targets) > 1 or not isinstance(target, cst.Attribute):
            return updated_node
        name = cst.Arg(cst.SimpleString(f'"{target.attr.value}"'))
        arguments = [name, cst.Arg(updated_node.value), keyword("persistent", cst.Name("False"))]
        callee = target.with_changes(attr=cst.Name("register_buffer"))
        return cst.Expr(cst.Call(callee, arguments), updated_node.semicolon)


class MoveInside(Codemod):
    """`nn.Parameter(tensor).to(device)` becomes `nn.Parameter(tensor.to(device))`."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        method = cst.ensure_type(updated_node.func, cst.Attribute)
        wrapper = method.value
        if not isinstance(wrapper, cst.Call) or not wrapper.args or wrapper.args[0].star:
            return updated_node
        first, *others = wrapper.args
        moved = updated_node.with_changes(
            func=method.with_changes(value=atom(first.value)), lpar=(), rpar=()
        )
        arguments = [first.with_changes(value=moved), *others]
        return wrapper.with_changes(
            args=arguments,
            lpar=updated_node.lpar or wrapper.lpar,
            rpar=updated_node.rpar or wrapper.rpar,
        )


class WrapValue(Codemod):
    """Passes what an assignment stores through a call."""

    def __init__(self, callee: str) -> None:
        self.callee = cst.parse_expression(callee)

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        value = updated_node.value
        value = parenthesised(value) if isinstance(value, cst.Tuple) else value
        return updated_node.with_changes(value=cst.Call(self.callee, [cst.Arg(value)]))

    leave_AnnAssign = leave_Assign  # type: ignore[assignment]
