from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Origin, Site
from devlint.flow.functions import Function
from devlint.knowledge import layers, words
from devlint.rules.base import Rule, failures, met, quote
from devlint.rules.fixes import cuda_calls, edits, following

_NAMES_CUDA = re.compile(r"""\.\s*cuda\s*\(|cuda\.\w+Tensor|(?<![=!]= )["']cuda[:"'](?! in )""")
_ELSEWHERE = "on the CPU or on another GPU"


class HardCodedCuda(Rule):
    """A tensor or model is sent to CUDA by name.

    `.cuda()`, `torch.cuda.FloatTensor` and `"cuda"` mean the current GPU, which is `cuda:0` unless
    it was changed. So does `x.device.type`, which drops the index. The code then fails without a
    GPU, on Apple silicon, and when the model is on a second GPU:

        AssertionError: Torch not compiled with CUDA enabled
        RuntimeError: Expected all tensors to be on the same device

    A `"cuda"` literal is reported only where there is a tensor or a model to follow. A script
    that moves its model and its data under the same test isn't reported, and neither is
    `.cuda(index)` with a variable, an override of `cuda()`, or a free function that first asks
    `torch.cuda.is_available()`.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1)).cuda()
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x + torch.ones(x.size(1)).to(x.device)
    ```

    ### Fix

    Uses `.to(...)` with the device of what the value meets, or with the script's device variable.
    The fix is unsafe when the device is a guess, and when it adds that variable to a script.
    """

    keywords = words("cuda type")

    @classmethod
    def matters(cls, function: Function) -> bool:
        text = function.text
        if "cuda" in text and _NAMES_CUDA.search(text):
            return True
        if "device.type" not in text:
            return False
        variables = re.findall(r"(\w+)\s*=[^=\n]*device\.type(?!\s*(?:in|not|[=!]=))", text)
        names = "|".join([r"[\w.]*device\.type", *variables])
        return bool(re.search(rf"(?:\.to\(|\bdevice\s*[=(])\s*(?:self\.)?(?:{names})\b", text))

    def visit_Call(self, node: cst.CSTNode) -> None:
        origins = self.facts.at(node, Cause.CUDA, Cause.DEVICE_TYPE)
        origins = [origin for origin in origins if not self._is_deliberate(origin.site)]
        if origins and origins[0].names_device:
            self._check_device(origins)
        elif origins and isinstance(node, cst.Call):
            self._check_move(origins, node)

    visit_SimpleString = visit_Attribute = visit_Call

    def _is_deliberate(self, site: Site) -> bool:
        frame = site.frame
        if frame.function and frame.function.name in layers.MOVING_METHODS:
            return True
        if any(guard.gpu and guard.subject.anchors for guard in site.guards):
            return False
        # A free function that asks for the hardware serves the model as well as its data.
        is_helper = frame.function is not None and frame.function.owner is None
        if is_helper and any(
            guard.gpu and guard.subject.data == "hardware" for guard in site.guards
        ):
            return True
        in_model = frame.in_model
        if not in_model and "cuda.set_device" in frame.module.outline.text:
            return True
        moves_model_alike = any(
            guard.gpu for moved, _ in self.facts.model_moves for guard in moved.guards
        )
        return any(guard.gpu for guard in site.guards) and (moves_model_alike or not in_model)

    def _check_move(self, origins: list[Origin], node: cst.Call) -> None:
        first, conflicts = origins[0], self.conflicts(origins)
        callee = "`.cuda()`" if first.name == "cuda" else quote(node.func, "This call")
        if first.name == "type":
            callee = "A CUDA tensor type"
        message = f"{callee} hard-codes the device"
        if first.detail:
            message = "`.cuda(...)` raises when the tensor that it follows is on the CPU"
        elif conflicts:
            message = f"{callee} hard-codes the device of a value that meets {met(conflicts[0])}"
        self.report(
            first.site,
            "error" if conflicts else "warning",
            message,
            "always the current GPU" if not first.detail else "needs a GPU",
            failures(conflicts, _ELSEWHERE),
            cuda_calls.fix(self.facts, origins),
            "use `.to(...)` with the device of the model or of its input",
        )

    def _check_device(self, origins: list[Origin]) -> None:
        first = origins[0]
        groups = following.placements_of(origins)
        placements = [placement for group in groups for placement in group]
        conflicts = self.conflicts(placements)
        if first.cause is Cause.DEVICE_TYPE:
            subject = f"{quote(first.site.node, '`device.type`')} drops the index of the GPU"
        else:
            in_model = (p.site.frame.in_model for p in placements)
            if self._places_model(first) or not (conflicts or any(in_model)):
                return
            subject = f'`"{first.name}"` hard-codes the device'
            if first.omitted:
                subject = f"Without `{first.name}`, this call uses CUDA"
        if not placements:
            return
        trace = failures(conflicts, _ELSEWHERE) + [(g[0].site, "used here") for g in groups]
        self.report(
            first.site,
            "error" if conflicts else "warning",
            f"{subject} for a value that meets {met(conflicts[0])}" if conflicts else subject,
            "always the current GPU",
            trace,
            self._fix_device(origins, groups),
            "use the device of the model or of its input",
        )

    def _places_model(self, literal: Origin) -> bool:
        return any(
            origin.source and origin.source.site.node is literal.site.node
            for _, model in self.facts.model_moves
            for origin in model.origins
        )

    def _fix_device(self, origins: list[Origin], groups: list[list[Origin]]) -> Fix | None:
        first = origins[0]
        if not first.omitted:
            return following.replace_variable(self.facts, origins, groups)
        conflicts = self.conflicts(first.placements)
        device = spelling.for_conflict(first.site, conflicts[0]) if conflicts else None
        device = device or spelling.guess(first.site)
        if device is None:
            return None
        changes = edits.add_keyword(first.site, first.name, device.code)
        return edits.make_fix(f"pass `{first.name}={device.code}`", changes, device.doubt)
