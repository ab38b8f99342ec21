"""A file's imports, classes and definitions, found with `ast` so LibCST parses only what counts."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, count
from operator import add
from typing import TYPE_CHECKING

from devlint.source import limits, skeleton, syntax
from devlint.source.text import SourceError

if TYPE_CHECKING:
    from devlint.source.tree import Tree

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_PUNCTUATION = {code: " " for code in range(128) if not re.match(r"[\w.]", chr(code))}
_DOTTED_NAMES = str.maketrans(_PUNCTUATION)
_CACHES = ("lines", "starts", "text", "references", "called", "words", "tree")
_SHORT_FILE = 200  # Lines. Up to here, parsing all of it costs little.


@dataclass(frozen=True)
class Import:
    """`from <level dots><module> import <member>`, or `import <module>` without a member."""

    module: str
    member: str | None = None
    level: int = 0


@dataclass(eq=False)
class Definition:
    """A function, or a statement at the top of the file: the unit of lazy parsing."""

    outline: Outline
    first_row: int
    last_row: int
    name: str = ""
    owner: ClassOutline | None = None
    decorators: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    returns: str = ""

    @property
    def lines(self) -> list[str]:
        return self.outline.lines

    @cached_property
    def text(self) -> str:
        """The source without comments and docstrings, for cheap searches."""
        starts = self.outline.starts
        return self.outline.text[starts[self.first_row - 1] : starts[self.last_row] - 1]

    @cached_property
    def size(self) -> int:
        """Its lines of code."""
        return sum(map(bool, map(str.strip, self.text.split("\n"))))

    @cached_property
    def references(self) -> tuple[str, ...]:
        """Every name and dotted name in the text, among other things that look like one."""
        return tuple(dict.fromkeys(self.text.translate(_DOTTED_NAMES).split()))

    @cached_property
    def called(self) -> list[str]:
        """The references that are called, and that may start with a global."""
        names, text = self.outline.names, self.text
        if self.outline.star_imports:
            known = [each for each in self.references if each[0] != "."]
        else:
            known = [each for each in self.references if each.partition(".")[0] in names]
        return [each for each in known if each + "(" in text or each + " (" in text]

    @cached_property
    def words(self) -> frozenset[str]:
        """Every name in the text, and the original of each that is an alias."""
        found = frozenset(".".join(self.references).split("."))
        renamed = self.outline.renamed
        return found.union(map(renamed.__getitem__, renamed.keys() & found)) if renamed else found

    @cached_property
    def tree(self) -> Tree:
        from devlint.source.tree import Tree

        return Tree("\n".join(self.lines[self.first_row - 1 : self.last_row]), self.first_row)


@dataclass(eq=False)
class ClassOutline:
    name: str
    bases: tuple[str, ...]
    decorators: tuple[str, ...]
    methods: dict[str, Definition] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    # Who writes and registers its attributes. Kept here so that it outlives one file's analysis.
    memo: tuple[dict[str, list[Definition]], set[str]] | None = None


class Outline:
    """What a file defines. `names` holds its globals; a variable maps to its statements."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.size = len(lines)
        code = "\n".join(lines)
        limits.check_size(len(code))
        self._compact = code.encode("utf-8", "surrogatepass")
        self.text = skeleton.without_prose(code)
        self.is_verified = False
        self.names: dict[str, Import | Definition | ClassOutline | list[Definition]] = {}
        self.aliases: dict[str, str] = {}
        self.star_imports: list[Import] = []
        self.functions: list[Definition] = []
        self.classes: list[ClassOutline] = []
        self.statements: list[Definition] = []
        self.last_import_row = 0
        self.top_imports: set[str] = set()
        self._local_names: dict[str, Import | ClassOutline] = {}
        for statement in self._parse(code).body:
            self._add_top(statement)
        self.local_only = self._local_names.keys() - self.names.keys()
        self.names = {**self._local_names, **self.names}

    def _parse(self, code: str) -> ast.Module:
        if self.size > _SHORT_FILE:
            syntax.check_limits(self.lines, code)
            with contextlib.suppress(SourceError):
                return syntax.parse_natively(skeleton.without_bodies(self.text))
        self.is_verified = True
        return syntax.parse(self.lines)

    def verify(self) -> None:
        """Raise for a syntax error in the parts that the outline passed over."""
        if not self.is_verified:
            syntax.parse(self.lines)
            self.is_verified = True

    @cached_property
    def text(self) -> str:
        """The source without comments and docstrings."""
        return skeleton.without_prose(self._compact.decode("utf-8", "surrogatepass"))

    @cached_property
    def lines(self) -> list[str]:
        return self._compact.decode("utf-8", "surrogatepass").split("\n")

    @cached_property
    def starts(self) -> list[int]:
        """Where each row starts in `text`."""
        return list(map(add, accumulate(map(len, self.text.split("\n")), initial=0), count()))

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The original name behind each alias."""
        found = {name: path.rpartition(".")[2] for name, path in self.aliases.items()}
        for name, entry in self.names.items():
            if isinstance(entry, Import) and entry.member and entry.member != name:
                found[name] = entry.member
        return found

    @cached_property
    def function_names(self) -> set[str]:
        return {function.name for function in self.functions}

    def shrink(self) -> None:
        """Free what can be worked out again: trees above all, which are large."""
        for holder in (self, *self.functions, *self.statements):
            known = vars(holder)
            for name in known.keys() & _CACHES:
                del known[name]

    def _add_top(self, top: ast.stmt) -> None:
        nested = list(_statements([top]))
        unit = self._unit(top) if any(map(_is_code, nested)) else None
        if isinstance(top, _IMPORTS) and not (self.statements or self.functions or self.classes):
            self.last_import_row = top.end_lineno or top.lineno
            self.top_imports.update(name for name, _ in self._imports(top))
        for node in nested:
            if isinstance(node, _IMPORTS):
                for name, target in self._imports(node):
                    if node is top or not isinstance(self.names.get(name), Import):
                        self.names[name] = target
            elif isinstance(node, _DEFINITIONS):
                made = self._class(node) if isinstance(node, ast.ClassDef) else self._function(node)
                if node is top or node.name not in self.names:
                    self.names[node.name] = made
            elif unit:
                for name in _bound_names(node):
                    self._add_variable(name, node, unit, unconditional=node is top)

    def _unit(self, node: ast.stmt) -> Definition:
        last_row = node.end_lineno or node.lineno
        if self.statements and self.statements[-1].last_row >= node.lineno:
            self.statements[-1].last_row = last_row  # They share a line, around a semicolon.
        else:
            self.statements.append(Definition(self, node.lineno, last_row))
        return self.statements[-1]

    def _add_variable(
        self, name: str, node: ast.stmt, unit: Definition, unconditional: bool
    ) -> None:
        known = self.names.get(name)
        if isinstance(known, list):
            self.aliases.pop(name, None)
            if known[-1] is not unit:
                known.append(unit)
        elif known is None or unconditional:
            self.names[name] = [unit]
            if isinstance(node, ast.Assign | ast.AnnAssign) and (alias := _dotted(node.value)):
                self.aliases[name] = alias

    def _imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Import]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or module, Import(module)
            elif alias.name != "*":
                yield alias.asname or alias.name, Import(node.module or "", alias.name, node.level)
            elif (star := Import(node.module or "", None, node.level)) not in self.star_imports:
                self.star_imports.append(star)

    def _class(self, node: ast.ClassDef) -> ClassOutline:
        bases = tuple(_dotted(getattr(base, "value", base) if isinstance(base, ast.Subscript)
                              else base) for base in node.bases)  # fmt: skip
        made = ClassOutline(node.name, bases, _decorators(node))
        self.classes.append(made)
        for member in _statements(node.body):
            if isinstance(member, ast.ClassDef):
                self._class(member)
                made.variables.add(member.name)
            elif isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                method = self._function(member, made)
                if not {"setter", "deleter"} & set(method.decorators):
                    made.methods[member.name] = method
            else:
                made.variables.update(_bound_names(member))
        return made

    def _function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, owner: ClassOutline | None = None
    ) -> Definition:
        spec = node.args
        positional = [arg.arg for arg in spec.posonlyargs + spec.args]
        keywords = [arg.arg for arg in spec.kwonlyargs]
        made = Definition(self, node.lineno, node.end_lineno or node.lineno, node.name, owner)
        made.decorators = _decorators(node)
        made.parameters = (*positional, *keywords)
        made.optional = (*positional[len(positional) - len(spec.defaults) :], *keywords)
        made.returns = "None" if _is_none(node.returns) else _dotted(node.returns)
        self.functions.append(made)
        if "class " in made.text or "import " in made.text:
            self._add_locals(node.body)
        return made

    def _add_locals(self, body: list[ast.stmt]) -> None:
        for node in _statements(body):
            if isinstance(node, ast.ClassDef):
                self._local_names.setdefault(node.name, self._class(node))
            elif isinstance(node, _IMPORTS):
                for name, target in self._imports(node):
                    self._local_names.setdefault(name, target)
            elif isinstance(node, _DEFINITIONS):
                self._add_locals(node.body)


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, however deep in its blocks."""
    pending: list[ast.AST] = [*reversed(body)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt):
            yield node
        for block in _blocks(node._fields):
            pending.extend(reversed(getattr(node, block)))


@cache
def _blocks(fields: tuple[str, ...]) -> list[str]:
    """Which of a node's fields hold statements of the same scope, last first."""
    names = ("finalbody", "orelse", "handlers", "cases", "body")
    return [] if "decorator_list" in fields else [name for name in names if name in fields]


def _is_code(node: ast.stmt) -> bool:
    inert = (*_IMPORTS, *_DEFINITIONS, ast.If, ast.Try, ast.Pass, ast.Raise)
    return not isinstance(node, inert) and not _is_constant(node)


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _bound_names(node: ast.stmt) -> Iterator[str]:
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    targets += [item.optional_vars for item in getattr(node, "items", ())]
    while targets:
        target = targets.pop()
        if isinstance(target, ast.Name):
            yield target.id
        elif isinstance(target, ast.Starred):
            targets.append(target.value)
        else:
            targets += getattr(target, "elts", ())


def _decorators(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> tuple[str, ...]:
    callees = (getattr(decorator, "func", decorator) for decorator in node.decorator_list)
    return tuple(_dotted(callee).rpartition(".")[2] for callee in callees)


def _dotted(node: ast.expr | None) -> str:
    if isinstance(node, ast.Attribute) and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
