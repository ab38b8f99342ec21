from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Escape, Operand, Origin, Site
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.values import UNKNOWN, leaves
from devlint.knowledge import factories
from devlint.rules import triggers
from devlint.rules.base import Rule, failures, met, quote, sources
from devlint.rules.fixes import edits, moving
from devlint.source.tree import code_of, dotted

_FACTORY_WORDS = frozenset(name.rpartition(".")[2] for name in factories.ALL)
_CASTS = re.compile(r"\.type\(\s*[\w.\"']*Tensor")
_HAS_DEVICE = re.compile(r"\bdevice\s*=(?!=|\s*None\b)|\bout\s*=(?!=)|,\s*\*\*")
_MOVED = re.compile(r"\.to\([\w.]*device\b")
_LEAVES_DEVICE = re.compile(r"\.cpu\b.*\.numpy\b|\.cpu\(\s*\)\s*\.numpy\b")
_KEEPS_SOMETHING = re.compile(r"(?m)^\s*\(?self\.|\breturn\b")
_REGISTERS = re.compile(r"(?:=\s*[\w.]*(?:Parameter|Buffer)|\.register_buffer)\([^)]*$")


class TensorWithoutDevice(Rule):
    """A tensor is created on the CPU and used with tensors that may be on a GPU.

    `torch.zeros`, `torch.arange`, `torch.tensor`, `torch.from_numpy` and the other factories
    create their result on the CPU, wherever the model is. On a GPU:

        RuntimeError: Expected all tensors to be on the same device

    It is an error in any function when the tensor is traced to an operation that raises. In model
    code it is a warning when the tensor is returned, stored or passed on without being moved.
    A buffer that is filled from the device and then returned is a warning in any function.
    Legal uses aren't reported: 0-dim arithmetic, indexing a GPU tensor, or moving it first.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1))
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1), device=x.device)
    ```

    ### Fix

    Passes `device=`. Random factories get `.to(...)`, which keeps their seeded values, and so do
    calls that take no device. If the tensor is also needed on the CPU, it is moved only where it
    is used. The fix is unsafe when the device is a guess, or when code out of sight may need the
    tensor on the CPU.
    """

    keywords = _FACTORY_WORDS | {"type", "sample", "rsample"}

    @classmethod
    def matters(cls, function: Function) -> bool:
        text = function.text
        unplaced = [
            call
            for call in triggers.library_calls(function, _FACTORY_WORDS)
            if call.name.removeprefix("torch.") in factories.ALL
            and not _HAS_DEVICE.search(call.arguments.outermost)
            and not _MOVED.match(text, call.arguments.end)
            and not _is_only_compared(text, call)
        ]
        is_indirect = _casts_or_samples(function)
        if not (unplaced or is_indirect) or function.phase is Phase.DATA:
            return False
        if function.phase is not Phase.BUILDING:
            return True
        loose = (c for c in unplaced if not _REGISTERS.search(text, max(0, c.start - 160), c.start))
        return bool((is_indirect or any(loose)) and _KEEPS_SOMETHING.search(text))

    def visit_Call(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.FACTORY)
        if not origins:
            return
        first = origins[0]
        trace = sources(first, "created on the CPU here")
        if conflicts := self.conflicts(origins):
            message = f"{_subject(first)} that meets {met(conflicts[0])}"
            fix = moving.best(self.facts, origins, _place)
            advice = "create it on the device of the tensor that it meets"
            calls = (site for origin in origins if origin.conflicts for site in origin.returns[-1:])
            trace += [*failures(conflicts[:1]), *((site, "returned to here") for site in calls)][:3]
            trace += failures(conflicts[1:])
            self.report(first.site, "error", message, "created on the CPU", trace, fix, advice)
        elif escapes := _escapes_from_model(origins) or self._filled_and_returned(origins):
            message = f"{_subject(first)}, wherever the model is"
            trace += [(site, how.value) for how, site in escapes]
            fix = _guessed_fix(origins, escapes)
            advice = "create it on the device of the model or of its input"
            self.report(first.site, "warning", message, "created on the CPU", trace, fix, advice)

    visit_Name = visit_Attribute = visit_Call

    def _filled_and_returned(self, origins: list[Origin]) -> list[tuple[Escape, Site]]:
        """Copying GPU values into a CPU buffer is legal, but leaves the result on the CPU."""
        if any(origin.needs_cpu or origin.was_moved for origin in origins):
            return []
        return [
            (Escape.RETURNED, site)
            for origin in origins
            if any(self._is_result(stored) for _, stored in origin.uses)
            for how, site in origin.escapes
            if how is Escape.RETURNED and site.frame is origin.site.frame
        ]

    def _is_result(self, stored: Operand) -> bool:
        """A value that is detached first is being logged."""
        is_logged = stored.node is not None and code_of(stored.node).endswith("detach()")
        return not is_logged and self.facts.may_be_on_gpu(stored.value)


def _casts_or_samples(function: Function) -> bool:
    """Whether it names a CPU tensor type, or samples something that this file constructs."""
    text, whole = function.text, function.module.outline.text
    for name in re.findall(r"(\w*)\s*\.r?sample\(", text) if "sample(" in text else ():
        if not name or re.search(rf"{name}\s*(?::[^=\n]*)?=\s*[\w.]*[A-Z]\w*\(", whole):
            return True
    return _CASTS.search(text) is not None


def _is_only_compared(text: str, call: triggers.LibraryCall) -> bool:
    """Whether it is a 0-dim tensor for a threshold, as in `p = torch.rand([])` and `if p < 0.1`."""
    if call.arguments.inside.strip() not in ("[]", "()"):
        return False
    line = text[text.rfind("\n", 0, call.start) + 1 : call.start]
    target = re.fullmatch(r"\s*(\w+) = ", line)
    return target is not None and not re.search(rf"\b{target[1]}\b(?! [=<>])", text)


def _subject(origin: Origin) -> str:
    node = origin.site.node
    if not isinstance(node, cst.Call):
        return f"{quote(node, 'This')} is a CPU tensor"
    callee = quote(node.func, "This call")
    if origin.omitted:
        return f"Without `{origin.name}`, {callee} makes a CPU tensor"
    if origin.name == "type":
        return f"{callee} with a CPU tensor type gives a CPU tensor"
    return f"{callee} {'returns' if origin.source else 'creates'} a CPU tensor"


def _escapes_from_model(origins: list[Origin]) -> list[tuple[Escape, Site]]:
    function = origins[0].site.frame.function
    if function is None or function.phase is not Phase.MODEL or origins[0].name == "type":
        return []
    if any(origin.needs_cpu or origin.was_moved or _suits_cpu(origin) for origin in origins):
        return []
    found = []
    for origin in origins:
        root = origin.site.frame.root.function
        if root and root.phase is Phase.MODEL:
            # A `forward` that computes with NumPy, as metrics do, returns to the CPU on purpose.
            is_output = root.is_entry and not _LEAVES_DEVICE.search(root.text)
            found += [e for e in origin.escapes if e[0] is not Escape.RETURNED or is_output]
    return [
        (how, site) for how, site in found if site.frame.is_checked and how is not Escape.PUT_AWAY
    ]


def _suits_cpu(origin: Origin) -> bool:
    """An empty placeholder, an order to index by, the caller's array, or part of a CPU table."""
    if origin.name == "randperm" or any(o.cpu_origins or o.on_cpu for o in origin.companions):
        return True
    first = origin.detail.value(0) if origin.detail else UNKNOWN
    if origin.name in factories.SIZED:
        return any(leaf.data == 0 for leaf in leaves(first))
    if origin.name != "from_numpy" or not origin.detail.positional:
        return False
    unit = origin.site.unit
    return first.ref is not None or dotted(origin.detail.positional[0].node) in unit.parameters


def _guessed_fix(origins: list[Origin], escapes: list[tuple[Escape, Site]]) -> Fix | None:
    first = min(origins, key=lambda origin: origin.site.frame.depth)
    device = spelling.guess(first.site)
    if device is None or any(other.cpu_origins for o in origins for other in o.companions):
        return None
    stays_in_model = not any(origin.companions for origin in origins) and all(
        how is Escape.PASSED and code_of(site.node).startswith(("self.", "self("))
        for how, site in escapes
    )
    doubt = "" if stays_in_model else "code out of sight may need it on the CPU"
    return edits.make_fix(*_place(first, device.code), device.doubt or doubt)


def _place(origin: Origin, device: str) -> tuple[str, list[Edit]]:
    node = origin.site.node
    arguments = node.args if isinstance(node, cst.Call) else ()
    keywords = {argument.keyword.value for argument in arguments if argument.keyword}
    takes_device = origin.name in factories.ALL - factories.WITHOUT_DEVICE_ARGUMENT
    # A moved tensor is no leaf, so one that wants gradients has to be created in place.
    keeps_seed = origin.name in factories.RANDOM and (
        "requires_grad" not in keywords or "generator" in keywords
    )
    if origin.omitted or (takes_device and not keeps_seed and "device" not in keywords):
        name = origin.name if origin.omitted else "device"
        return f"pass `{name}={device}`", edits.add_keyword(origin.site, name, device)
    value = origin.site.frame.values.get(node)
    is_tensor = value is not None and not value.is_container and not value.doubtful
    return f"add `.to({device})`", edits.append_method(
        origin.site, "to", device
    ) if is_tensor else []
