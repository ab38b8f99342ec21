"""Ports that leave a device's name where it is, and give it alternatives."""

from __future__ import annotations

from devlint import ir
from devlint.facts import Device, Port, Rewrite, RewriteForm
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, gates, sites
from devlint.flow.verdicts.porting.sites import Site
from devlint.flow.verdicts.scenes import Point
from devlint.ir.order import Block
from devlint.project.symbols import Function

_MPS = Device("", "a Mac runs it on MPS, and not on the CPU")


def after(case: Case, site: Site, device: Device) -> Port:
    """The site keeps its device where that exists. An empty `device` stands for all the others."""
    is_text = site.number is None and (site.wants_text or not device.code)
    point = Point(site.point.scene, site.inner or 0) if is_text else site.point
    form: RewriteForm = "fall back as text" if is_text else "fall back"
    return (Rewrite(case.span(point), form, device, site.kind),)


def instead_of_choice(case: Case, site: Site, device: Device) -> Port:
    """For `"cuda" if x.is_cuda else "cpu"`."""
    function, user = site.function, site.function.user(site.point.at)
    if user is None or not isinstance(function.op(user), ir.Choose):
        return ()
    whole = sites.wrapped(function, user)[0]
    is_text = (
        site.wants_text
        and whole == user
        and not isinstance(function.op(function.user(whole)), ir.Call)
    )
    at = case.span(Point(site.point.scene, whole))
    return (Rewrite(at, "text" if is_text else "replace", device),)


def asks_machine(site: Site) -> bool:
    """Whether a choice depends on there being a GPU, and not on a setting alone."""
    contexts = map(site.point.scene.summary.context, sites.alternatives(site))
    is_overruled = not site.point.context.gpu and any(each.no_gpu for each in contexts)
    return site.kind == "cuda" and ("hardware" in site.point.context.gpu or is_overruled)


def with_mps(case: Case, site: Site) -> Port:
    """Puts MPS before the CPU, on the side of a choice that is taken for want of CUDA."""
    function, others, at = site.function, sites.alternatives(site), site.point.at
    blocks = function.order.blocks
    for block in (*blocks(at), *(each for other in others for each in blocks(other))):
        op = function.op(block.head)
        if isinstance(op, (ir.If, ir.Choose)) and _question(case, function, op.test):
            # The CPU is on the other side, or is what the variable holds if this side isn't taken.
            opposite = [n for n in others if _is_opposite(Point(site.point.scene, n), at, block)]
            outer = [n for n in others if next(blocks(n), None) is block.parent]
            found = opposite or outer * (block is next(blocks(at), None))
            return _before(case, site, block, found[0]) if len(found) == 1 else ()
    return ()


def _is_opposite(other: Point, at: int, block: Block) -> bool:
    """Whether a test leads to it, by a branch or an early return, and not to the site."""
    parts = other.function.subtree(other.function.test(block.head))
    is_tested = any(test in parts for test, _ in other.own_guards())
    return is_tested and (other.at in block) != (at in block)


def _before(case: Case, site: Site, block: Block, cpu: int) -> Port:
    function, scene = site.function, site.point.scene
    test, at = function.test(block.head), case.span(Point(scene, cpu))
    home, whole, asking = _question(case, function, test) or (function, test, test)
    if whole == asking or home.op(whole) == ir.Unary("Not", asking):
        return (Rewrite(at, "add mps", _MPS),)
    # After `args.cuda = args.cuda and ...`, what the user asked for is lost.
    is_narrowed = whole != test and function.path(test) in map(home.path, home.subtree(whole))
    if home is not function or is_narrowed:
        return ()
    user = next(n for n in home.subtree(whole) if n in home.users[asking])
    spans = case.span(Point(scene, whole)), case.spans(Point(scene, user), asking)[0]
    holds = (block.start == block.head + 1) == (site.point.at in block)
    return (Rewrite(at, "add mps", _MPS, "", (*spans, holds)),)


def _question(case: Case, function: Function, test: int) -> tuple[Function, int, int] | None:
    """Where a test is written out, its register there, and that of the part that asks for CUDA."""
    if gates.asks_for_cuda(case, function, test):
        return function, test, test
    home, whole = bindings.expression(case.evidence.project, function, test)
    asking = (n for n in home.subtree(whole) if gates.asks_for_cuda(case, home, n))
    return next(((home, whole, each) for each in asking), None)
