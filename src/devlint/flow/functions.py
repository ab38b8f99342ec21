"""A function of the project: when it runs, and which others it mentions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from devlint.flow.frame import Phase
from devlint.knowledge import ecosystem
from devlint.source.outline import ClassOutline, Definition, Import

if TYPE_CHECKING:
    from devlint.flow.project import Module, Symbol

T = TypeVar("T")


class Function:
    def __init__(self, module: Module, definition: Definition) -> None:
        self.module = module
        self.definition = definition
        self.name = definition.name
        self.key = (module.path, definition.first_row)
        self.matters: bool | None = None  # Whether any rule could fire in it, once that is known.
        self.owner = module.class_of(definition.owner) if definition.owner else None

    @property
    def text(self) -> str:
        return self.definition.text

    @property
    def takes_self(self) -> bool:
        unbound = {"staticmethod", "classmethod"} & set(self.definition.decorators)
        return self.owner is not None and not unbound and bool(self.definition.parameters)

    @property
    def is_property(self) -> bool:
        return any(name.endswith("property") for name in self.definition.decorators)

    @property
    def is_entry(self) -> bool:
        """Whether a framework calls this with tensors on the model's device."""
        if self.owner is None:
            return False
        if self.name in ecosystem.METRIC_HOOKS:
            return "metric" in self.owner.traits
        is_hook = self.name == "forward" or self.name in ecosystem.LIGHTNING_BATCH_HOOKS
        return is_hook and self.owner.is_module

    @cached_property
    def phase(self) -> Phase:
        owner = self.owner
        if any(part in self.name for part in ecosystem.DATA_FUNCTION_PARTS):
            return Phase.DATA
        if (owner.name if owner else self.name) in self.module.data_callables:
            if owner is None or not owner.is_module:
                return Phase.DATA
        if self.name in ecosystem.LIGHTNING_DATA_HOOKS or (owner and "data" in owner.traits):
            return Phase.DATA
        if self in self.module.model_code:
            return Phase.MODEL
        return Phase.BUILDING if owner and owner.is_module and self.builds else Phase.OTHER

    @property
    def builds(self) -> bool:
        """Whether it is part of setting up its object."""
        return self.owner is not None and self in self.owner.builders

    def remember(self, question: Hashable, compute: Callable[[], T]) -> T:
        """Work something out about an imported function once per run."""
        project = self.module.project
        if self.module is project.checked:  # Its text may not be what is on disk.
            return compute()

        def depending_on_file() -> T:
            project.files.outline(self.module.path)
            return compute()

        return project.files.remember((question, self.key, project.extensions), depending_on_file)

    def imported_callees(self) -> Iterator[Function]:
        own = self.definition.parameters[:1] if self.owner else ()
        for reference in self.definition.references:
            head, _, rest = reference.partition(".")
            found: Symbol = None
            if head in own and self.owner:
                found = self.owner.method(rest)
            elif isinstance(self.module.outline.names.get(head), Import):
                found = self.module.resolve(reference)
            if isinstance(found, Function) and found.module is not self.module:
                yield found

    @cached_property
    def mentioned(self) -> list[Function]:
        """The functions of this file whose names appear in this one."""
        outline = self.module.outline
        known = self.definition.words & outline.function_names
        references, callees = self.definition.references, []
        for name in sorted(known):
            entry = outline.names.get(name)
            if isinstance(entry, Definition) and name in references:
                callees.append(self.module.function(entry))
            if f".{name}" in self.text:
                callees += filter(None, (self._method(each) for each in references if name in each))
        return [callee for callee in callees if callee.module is self.module]

    def _method(self, reference: str) -> Function | None:
        head, _, rest = reference.partition(".")
        if self.owner and head in self.definition.parameters[:1]:
            return self.owner.method(rest.partition(".")[0])
        entry = self.module.outline.names.get(head)
        if isinstance(entry, ClassOutline) and rest in entry.methods:
            return self.module.function(entry.methods[rest])
        return None
