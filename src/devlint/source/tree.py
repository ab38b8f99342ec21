"""One piece of a file as a LibCST tree, with positions computed on demand."""

from __future__ import annotations

import dataclasses
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from devlint.diagnostic import Location
from devlint.source import limits
from devlint.source.text import SourceError

_LAYOUT = re.compile(
    "whitespace|par$|comma|semicolon|bracket|brace|lines|^dot$|colon|^equal$|header|footer|newline"
)
_PRINTER = cst.Module(body=())


class Tree:
    """Whole lines of a file, which may be indented, parsed on their own."""

    def __init__(self, code: str, first_row: int) -> None:
        limits.check_nesting(code, first_row)
        # A form feed resets the indentation, so what precedes it doesn't count.
        indented = re.match(r"(?:[ \t\f]*\f)?[ \t]+[^ \t\f#\n]", code) is not None
        self._code = ("if 1:\n" if indented else "") + code + "\n"
        self._first_row = first_row - indented
        try:
            self.module = cst.parse_module(self._code)
        except cst.ParserSyntaxError as error:
            row = self._first_row + error.raw_line - 1
            raise SourceError("Syntax that LibCST can't parse", row, error.raw_column + 1) from None
        except (cst.CSTValidationError, cst.CSTLogicError) as error:
            raise SourceError(f"Syntax that LibCST can't parse: {error}", first_row) from None

    def span(self, node: cst.CSTNode) -> tuple[Location, Location]:
        """Where the node stands in the file, without its own parentheses."""
        found = self._ranges[node]
        return self._locate(found.start, is_end=False), self._locate(found.end, is_end=True)

    def outer_span(self, node: cst.CSTNode) -> tuple[Location, Location]:
        left, right = getattr(node, "lpar", None), getattr(node, "rpar", None)
        if left and right and isinstance(node, cst.BaseExpression):
            return self.span(left[0])[0], self.span(right[-1])[1]
        return self.span(node)

    def nodes_at(self, start: Location, end: Location) -> list[cst.CSTNode]:
        """The simple statement and the expression that `ast` gives this span, outermost first."""
        return [
            node for node in self._by_row.get(start.row, ()) if self._ast_span(node) == (start, end)
        ]

    def _ast_span(self, node: Any) -> tuple[Location, Location]:
        if type(node) in (cst.Tuple, cst.GeneratorExp) and node.lpar:
            return self.span(node.lpar[-1])[0], self.span(node.rpar[0])[1]
        return self.span(node)

    @cached_property
    def parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        return dict(walk(self.module))

    @cached_property
    def _by_row(self) -> dict[int, list[cst.CSTNode]]:
        found: dict[int, list[cst.CSTNode]] = {}
        for node in self.parents:
            if _is_addressable(type(node)) and node in self._ranges:
                found.setdefault(self._ast_span(node)[0].row, []).append(node)
        return found

    @cached_property
    def _ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        return _PositionsOnly(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    @cached_property
    def _layouts(self) -> tuple[_Layout, _Layout] | None:
        printed = self.module.code
        return None if printed == self._code else (_Layout(printed), _Layout(self._code))

    def _locate(self, position: CodePosition, is_end: bool) -> Location:
        line, column = position.line, position.column
        if self._layouts:
            # LibCST measures what it would print, which drops some whitespace. Count the rest.
            printed, real = self._layouts
            count = bisect_left(printed.visible, printed.starts[line - 1] + column)
            offset = real.visible[count - 1] + 1 if is_end else real.visible[count]
            line = bisect_right(real.starts, offset)
            column = offset - real.starts[line - 1]
        return Location(self._first_row + line - 1, column + 1)


class _PositionsOnly(MetadataWrapper):
    """Positions need no visitor, but resolving them would still visit the whole tree once."""

    def visit_batched(self, visitors: Iterable[Any], *args: Any, **kwargs: Any) -> cst.CSTNode:
        return super().visit_batched(visitors, *args, **kwargs) if visitors else self.module


class _Layout:
    def __init__(self, code: str) -> None:
        self.starts = [0, *(match.end() for match in re.finditer("\n", code))]
        self.visible = [match.start() for match in re.finditer(r"[^\s\\]", code)]


@cache
def _child_fields(kind: type) -> tuple[str, ...]:
    names = [field.name for field in dataclasses.fields(kind)]
    return tuple(name for name in reversed(names) if not _LAYOUT.search(name))


@cache
def _is_addressable(kind: type) -> bool:
    return issubclass(kind, cst.BaseExpression | cst.BaseSmallStatement)


def walk(root: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    """Every node but layout, after its parent and with it. It neither copies nor recurses."""
    pending: list[tuple[Any, cst.CSTNode]] = [(root, root)]
    while pending:
        node, parent = pending.pop()
        kind: type = type(node)
        if kind is tuple or kind is list:
            pending.extend([(each, parent) for each in reversed(node)])
        elif hasattr(node, "__dataclass_fields__"):
            yield node, parent
            pending.extend([(getattr(node, name), node) for name in _child_fields(kind)])


def code_of(node: cst.CSTNode) -> str:
    return _PRINTER.code_for_node(node)
