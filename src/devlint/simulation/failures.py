"""Notes what a GPU would refuse, and lets the program go on."""

from __future__ import annotations

from collections.abc import Iterator
from traceback import format_exception_only
from types import TracebackType

from devlint.knowledge import execution
from devlint.simulation import sites
from devlint.simulation.events import Event
from devlint.simulation.expectations import is_expected
from devlint.simulation.places import Place
from devlint.simulation.records import Failure, Line, Setup, Step

setups: list[Setup] = []  # The last is that of the running simulation.


class Unsupported(NotImplementedError):
    """The program needs something that the simulation lacks."""


def refuse(
    error: Exception,
    message: str,
    advice: str,
    culprit: Place | None = None,
    is_probe: bool = False,
) -> None:
    """`error` is what torch would raise, and `culprit` is where the tensor at fault is.

    A probe is a call that programs make to see whether it raises.
    """
    if is_expected(error, is_probe):
        raise error
    failing = sites.lines(sites.here())
    steps = _failing_steps(failing)
    if culprit:
        made = sites.lines(culprit.site)
        made = [each for each in made if sites.owners[each.filename] != sites.Owner.TORCH] or made
        made = [each for each in made if each not in failing]
        steps += [Step(each, f"{culprit.verb} on {culprit}") for each in made]
    steps += [Step(each, "called from here") for each in sites.lines(sites.callers())]
    setups[-1].journal.write(Failure(message, advice, tuple(dict.fromkeys(steps))))


def _failing_steps(lines: list[Line]) -> list[Step]:
    if not any(map(sites.is_own, lines)):
        lines = sites.launched_at() + lines
    outer = [Step(each, "fails inside this call") for each in lines[:-1]]
    return outer + [Step(each, "raises here on a GPU") for each in lines[-1:]]


def unsupported(what: str) -> Unsupported:
    """The error to raise. It is noted too, in case the program catches it."""
    _note(what, sites.here())
    return Unsupported(f"devlint can't simulate {what}")


def is_unsupported(error: BaseException) -> bool:
    """Whether the simulation is to blame for an error that has ended a program or a test."""
    for each in _causes(error):
        # Errors from a loader's workers or from replicas are raised again with the same type.
        if isinstance(each, Unsupported):
            return True
        no_cuda = execution.NO_CUDA if setups[-1].kind == "cuda" else ()
        if said := _saying(each, execution.NO_REAL_GPU + no_cuda):
            _note(f"what needs a real GPU ({said})", _site(each.__traceback__))
            return True
    return False


def is_due_to_bound(error: BaseException) -> bool:
    """Whether it only says that other processes have left."""
    events = setups[-1].events
    has_lost_peer = events.is_ending() and bool(_saying(error, execution.LOST_PEER))
    return has_lost_peer or events.has_happened(Event.OVER)


def note_fatal(error: BaseException) -> None:
    """For an error that has ended a child process."""
    if is_due_to_bound(error):
        return
    note_if_about_devices(error)
    events = setups[-1].events
    events.announce(Event.FAILURE)
    if is_unsupported(error):
        events.announce(Event.UNSUPPORTED)


def note_if_about_devices(error: BaseException) -> None:
    """For an error that has ended a program."""
    for phrases, advice in _fatal_phrases().items():
        if said := _saying(error, phrases):
            steps = _failing_steps(sites.lines(_site(error.__traceback__)))
            setups[-1].journal.write(Failure(f"torch raises: {said}", advice, (*steps,)))


def _fatal_phrases() -> dict[tuple[str, ...], str]:
    """What torch's errors say if the program is to blame, with the advice for each."""
    found: dict[tuple[str, ...], str] = {execution.DEVICE_ERRORS: "move it to the GPU first"}
    if setups[-1].kind == "mps":
        found[execution.NO_CUDA] = "do this only if `torch.cuda.is_available()`"
    return found


def _saying(error: BaseException, phrases: tuple[str, ...]) -> str | None:
    """The sentence of its message that has one of these."""
    sentences = "".join(format_exception_only(error)).replace(". ", "\n").splitlines()
    return next((text for text in sentences if any(each in text for each in phrases)), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _site(traceback: TracebackType | None) -> sites.Site:
    points = []
    while traceback:
        points.append((traceback.tb_frame.f_code, traceback.tb_lasti))
        traceback = traceback.tb_next
    return sites.site_of(reversed(points))


def _note(what: str, site: sites.Site) -> None:
    steps = tuple(Step(each, "") for each in sites.lines(site))
    setups[-1].journal.write(Failure(what, "", steps, is_unsupported=True))
