from __future__ import annotations

import re

import libcst as cst

from devlint.diagnostic import Fix
from devlint.flow.facts import CpuOnlyUse
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.values import Evidence, Kind
from devlint.knowledge import ecosystem
from devlint.rules.base import Rule, quote
from devlint.rules.fixes import edits

_PACKAGES = tuple(f"{package}." for package in sorted(ecosystem.ARRAY_PACKAGES))
_FROM_ANYWHERE = re.compile(r"(?<!cpu\(\))(?<!cpu\(\)\.detach\(\))\.\s*numpy\s*\(")
_MAY_HAVE_TENSORS = re.compile(r"torch|Tensor|device|cuda|detach|model|self\.\w+\(")


class NumpyWithoutCpu(Rule):
    """A tensor that may be on a GPU is converted to a NumPy array.

    `.numpy()` does that explicitly. NumPy, pandas, SciPy, scikit-learn and Matplotlib do it to
    their arguments. On a GPU:

        TypeError: can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the
        tensor to host memory first.

    It is reported for a model's inputs, weights and outputs, and for tensors that the code has
    moved. A function's own argument is reported only when it is detached first, which shows that
    it comes from a model.

    ### Wrong

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x.detach().numpy().sum()
    ```

    ### Right

    ```python
    class Model(nn.Module):
        def forward(self, x):
            return x.detach().cpu().numpy().sum()
    ```

    ### Fix

    Adds `.cpu()`, which does nothing to a CPU tensor. It is unsafe when the value may not be a
    tensor.
    """

    @classmethod
    def matters(cls, function: Function) -> bool:
        text = function.text
        is_explicit = "numpy" in text and _FROM_ANYWHERE.search(text) is not None
        if not is_explicit and not _has_converting_call(function):
            return False
        if function.phase in (Phase.DATA, Phase.BUILDING):
            return False
        return is_explicit or function.phase is Phase.MODEL or bool(_MAY_HAVE_TENSORS.search(text))

    def visit_Call(self, node: cst.CSTNode) -> None:
        uses = [use for use in self.facts.cpu_only_uses.get(node, ()) if self._fails(use)]
        if not uses:
            return
        use = uses[0]
        subject = quote(use.operand.node, "A tensor")
        fixes = [_fix(each) for each in {id(each.operand.node): each for each in uses}.values()]
        self.report(
            use.site,
            "error",
            f"{subject} may be on a GPU when {use.consumer} converts it to an array",
            "raises on a GPU",
            fix=edits.combine(fixes),
            advice="call `.cpu()` on the tensor first",
        )

    visit_Subscript = visit_Call

    def _fails(self, use: CpuOnlyUse) -> bool:
        value = use.operand.value
        if use.explicit:
            value = value._replace(kind=Kind.TENSOR)
        if "pack" in use.consumer or not self.facts.may_be_on_gpu(value):
            return False
        is_output = value.ref is not None and value.ref.evidence >= Evidence.LIKELY
        is_tensor = value.evidence is Evidence.TENSOR or (is_output and self.facts.was_moved(value))
        if not use.explicit and (value.doubtful or value.rank is None or not is_tensor):
            return False
        is_torch = not self.facts.module.packages & ecosystem.OTHER_FRAMEWORKS
        is_detached = use.explicit and is_torch and _is_detached(use.operand.node)
        return is_detached or self.facts.is_sent_to_gpu(value)


def _has_converting_call(function: Function) -> bool:
    module = function.module
    if module.packages.isdisjoint(ecosystem.ARRAY_PACKAGES) and not module.outline.star_imports:
        return False
    names = (str(module.resolve(written)) for written in function.definition.called)
    return any(
        name.startswith(_PACKAGES) and name.rpartition(".")[2] not in ecosystem.NOT_CONVERTING
        for name in names
    )


def _is_detached(node: cst.BaseExpression | None) -> bool:
    while isinstance(node, cst.Call | cst.Attribute | cst.Subscript):
        if isinstance(node, cst.Attribute) and node.attr.value in ("detach", "data"):
            return True
        node = node.func if isinstance(node, cst.Call) else node.value
    return False


def _fix(use: CpuOnlyUse) -> Fix | None:
    node, value = use.operand
    if node is None or use.indirect:
        return None
    is_tensor = use.explicit or (value.evidence is Evidence.TENSOR and not value.doubtful)
    doubt = "" if is_tensor else "the value may not be a tensor"
    return edits.make_fix("add `.cpu()`", edits.append_method(use.site.at(node), "cpu"), doubt)
