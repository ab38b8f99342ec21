"""Ports that leave a device's name where it is, and give it alternatives."""

from __future__ import annotations

from devlint import ir
from devlint.facts import Device, Repair, Rewrite, RewriteForm
from devlint.ir.order import Block
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.cuda import sites
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.tracing import Point, Trace, guards

_MPS = Device("", "a Mac runs it on MPS, and not on the CPU")


def after(trace: Trace, site: Site, device: Device) -> Repair:
    """The site keeps its device where that exists. An empty `device` stands for all the others."""
    is_text = site.number is None and (site.wants_text or not device.code)
    point = site.point.to(site.inner or 0) if is_text else site.point
    form: RewriteForm = "fall back as text" if is_text else "fall back"
    return (Rewrite(trace.span(point), form, device, site.kind),)


def instead_of_choice(trace: Trace, site: Site, device: Device) -> Repair:
    """For `"cuda" if x.is_cuda else "cpu"`."""
    function, user = site.function, site.function.user(site.point.at)
    if user is None or not isinstance(function.op(user), ir.Choose):
        return ()
    whole = sites.wrapped(function, user)[0]
    is_text = (
        site.wants_text and whole == user and not isinstance(function.consumer(whole), ir.Call)
    )
    at = trace.span(site.point.to(whole))
    return (Rewrite(at, "text" if is_text else "replace", device),)


def asks_machine(site: Site) -> bool:
    """Whether a choice depends on there being a GPU, and not on a setting alone."""
    contexts = map(site.point.frame.summary.context, sites.alternatives(site))
    is_overruled = not site.point.context.gpu and any(each.no_gpu for each in contexts)
    return site.kind == "cuda" and ("hardware" in site.point.context.gpu or is_overruled)


def with_mps(trace: Trace, site: Site) -> Repair:
    """Puts MPS before the CPU, on the side of a choice that is taken for want of CUDA."""
    function, others, at = site.function, sites.alternatives(site), site.point.at
    blocks = function.order.blocks
    for block in (*blocks(at), *(each for other in others for each in blocks(other))):
        op = function.op(block.head)
        if isinstance(op, (ir.If, ir.Choose)) and _question(trace, function, op.test):
            # The CPU is on the other side, or is what the variable holds if this side isn't taken.
            opposite = [n for n in others if _is_opposite(site.point.to(n), at, block)]
            outer = [n for n in others if next(blocks(n), None) is block.parent]
            found = opposite or outer * (block is next(blocks(at), None))
            return _before(trace, site, block, found[0]) if len(found) == 1 else ()
    return ()


def _is_opposite(other: Point, at: int, block: Block) -> bool:
    """Whether a test leads to it, by a branch or an early return, and not to the site."""
    parts = other.function.subtree(other.function.test(block.head))
    is_tested = any(test in parts for test, _ in other.own_guards())
    return is_tested and (other.at in block) != (at in block)


def _before(trace: Trace, site: Site, block: Block, cpu: int) -> Repair:
    function, frame = site.function, site.point.frame
    test, at = function.test(block.head), trace.span(Point(frame, cpu))
    home, whole, asking = _question(trace, function, test) or (function, test, test)
    if whole == asking or home.op(whole) == ir.Unary("Not", asking):
        return (Rewrite(at, "add mps", _MPS),)
    # After `args.cuda = args.cuda and ...`, what the user asked for is lost.
    is_narrowed = whole != test and function.path(test) in map(home.path, home.subtree(whole))
    if home is not function or is_narrowed:
        return ()
    user = next(n for n in home.subtree(whole) if n in home.users[asking])
    spans = trace.span(Point(frame, whole)), trace.spans(Point(frame, user), asking)[0]
    holds = (block.start == block.head + 1) == (site.point.at in block)
    return (Rewrite(at, "add mps", _MPS, "", (*spans, holds)),)


def _question(trace: Trace, function: Function, test: int) -> tuple[Function, int, int] | None:
    """Where a test is written out, its register there, and that of the part that asks for CUDA."""
    if guards.asks_for_cuda(trace, function, test):
        return function, test, test
    home, whole = bindings.expression(trace.project, function, test)
    asking = (n for n in home.subtree(whole) if guards.asks_for_cuda(trace, home, n))
    return next(((home, whole, each) for each in asking), None)
