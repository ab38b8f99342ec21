"""The table of excuses, and the one function from a candidate to an error, a warning or nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

from devlint import facts
from devlint.diagnostic import Severity, Target
from devlint.facts import Rating, Repair, Span
from devlint.flow.values import Origin
from devlint.verdicts.tracing import Failure, Mismatch, Place, Trace, cached

# What an excuse returns: the place that shows it, or just whether it holds.
Shown = Place | bool | None
Test = TypeVar("Test", bound=Callable[[Trace, Any], Shown])
F = TypeVar("F", bound=Failure)


class Strength(Enum):
    PROOF = "proof"  # It follows from semantics, and silences.
    HABIT = "habit"  # Nine in ten of what it hides in real code are harmless, so it silences.
    WEAK_HABIT = "weak habit"  # It lowers an error to a warning.
    HINT = "hint"  # A name, a path or an import. It lowers, and silences only what is assumed.


class Excuse(NamedTuple):
    name: str
    strength: Strength
    test: Callable[[Trace, Any], Shown]
    subject: Any  # The types of failure or pattern that it is about.
    rules: tuple[str, ...]  # Empty if it is for every rule.

    @property
    def sentence(self) -> str:
        return " ".join((self.test.__doc__ or "").partition("\n\n")[0].split())


ACCELERATORS: tuple[Target, ...] = ("cuda", "multi-gpu", "mps")
ONLY_CUDA = ACCELERATORS[:2]
_CORE_RULES = ("DEV001", "DEV002", "DEV003", "DEV004", "DEV005")
_UNTRACED = "nothing that raises was traced from it"
EXCUSES: list[Excuse] = []

_Fitting = Iterable[tuple[Excuse, bool]]  # Each with whether it silences.


def excuse(name: str, strength: Strength, *rules: str) -> Callable[[Test], Test]:
    """Adds a function to the table. The annotation of its second parameter picks its subjects."""

    def add(test: Test) -> Test:
        _, subject, _ = get_type_hints(test).values()
        EXCUSES.append(Excuse(name, strength, test, subject, rules))
        return test

    return add


class Candidate(NamedTuple):
    """A pattern in the source, with the failures traced from it."""

    rule: str
    pattern: Place
    failures: Sequence[Failure] = ()
    is_plain: bool = False  # It is worth a warning without any failure, as `.cuda()` is.
    fails_on: tuple[Target, ...] = ACCELERATORS


class Applied(NamedTuple):
    excuse: Excuse
    place: Place
    silences: bool


class Grade(NamedTuple):
    """It is false if there is nothing to report."""

    candidate: Candidate
    severity: Severity | None
    failures: list[Failure]  # Those that no excuse silences.
    excuses: list[Applied]  # Those that keep it from being an error.

    def __bool__(self) -> bool:
        return self.severity is not None

    @property
    def rating(self) -> Rating:
        reasons = (f"{e.name}: {e.sentence}" for e, _, silences in self.excuses if not silences)
        caveat = "" if self.severity == "error" else next(reasons, _UNTRACED)
        return Rating(self.severity or "warning", self.candidate.fails_on, caveat)


def grade(trace: Trace, candidate: Candidate) -> Grade:
    """An error needs a failure that raises, on a target, and that nothing excuses."""
    failures = unsilenced(trace, candidate.failures)
    is_reported = bool(failures) or candidate.is_plain
    pattern, heeds_hints = candidate.pattern, hints_may_silence(trace, candidate, failures)
    fitting = in_order(pattern.__class__, candidate.rule, heeds_hints)
    whole = _first(trace, pattern, pattern, fitting) if is_reported else None
    severity: Severity | None = "warning"
    if not is_reported or (whole and whole.silences):
        severity = None
    elif not whole and any(each.raises and not _excuse(trace, each) for each in failures):
        severity = "error"
    if severity and (about_all := _of_candidate(trace, candidate, severity == "error")):
        whole, severity = about_all, None if about_all.silences else "warning"
    applied = [whole] if whole else [_excuse(trace, f) for f in failures or candidate.failures]
    excuses = [] if severity == "error" else [*filter(None, applied)]
    made = Grade(candidate, severity, failures, excuses)
    graded(trace).append(made)
    return made


def _of_candidate(trace: Trace, candidate: Candidate, is_error: bool) -> Applied | None:
    """Those that lower search the project, so they are asked only if that makes a difference."""
    fitting = (pair for pair in in_order(Candidate, candidate.rule, False) if pair[1] or is_error)
    return _first(trace, candidate, candidate.pattern, fitting)


def hints_may_silence(trace: Trace, candidate: Candidate, failures: Sequence[Failure]) -> bool:
    """They may if all its failures rest on guesses, unless it is a pattern of DEV001 to DEV005."""
    is_core = candidate.is_plain and candidate.rule in _CORE_RULES
    return not is_core and all(map(trace.is_assumed, failures))


@cached()
def graded(trace: Trace) -> list[Grade]:
    """Every candidate of the file so far."""
    return []


def unsilenced(trace: Trace, failures: Sequence[F]) -> list[F]:
    """Those that no excuse silences."""
    return [f for f in failures if not ((found := _excuse(trace, f)) and found.silences)]


@cached()
def mismatches(trace: Trace, origin: Origin) -> list[Mismatch]:
    """Where the value fails, each place once. Those found from its own function come first."""
    found: dict[object, Mismatch] = {}
    for each in unsilenced(trace, trace.mismatches(origin)):
        calls = ((point.function, point.at) for point in each.point.stack())
        found.setdefault((*calls, each.operand.register), each)
    own = origin.function.outermost
    return sorted(found.values(), key=lambda each: each.point.frame.root.function is not own)


def candidate_of(trace: Trace, rule: str, origin: Origin, is_plain: bool = False) -> Candidate:
    """An origin with its mismatches."""
    return Candidate(rule, origin, mismatches(trace, origin) or trace.mismatches(origin), is_plain)


def excused(trace: Trace) -> Iterator[facts.Excused]:
    """For each candidate that isn't an error, each excuse that decided so."""
    seen = set()
    for (code, pattern, failures, _, fails_on), severity, _, applied in graded(trace):
        first = next((trace.span(each.point) for each in failures if each.raises), None)
        deciding = {a.excuse.name: a for a in reversed(applied) if a.silences != bool(severity)}
        for name, (each, place, _) in deciding.items():
            at, shown_at, text = trace.span(pattern), trace.span(place), each.sentence
            if (code, at, name) not in seen:  # One statement may unpack several values.
                seen.add((code, at, name))
                yield facts.Excused(code, at, name, text, shown_at, first, not severity, fails_on)


Fields = tuple[Span, Rating, tuple[facts.Failure, ...], Span | None, tuple[Repair, ...]]


def fields(trace: Trace, found: Grade, *repairs: Repair) -> Fields:
    """The first arguments of any verdict, as in `Verdict(*fields(trace, found))`."""
    pattern = found.candidate.pattern
    first = trace.first(pattern) if isinstance(pattern, Origin) else pattern
    source = None if first is pattern else trace.span(first)
    failures = trace.described(found.failures)
    return trace.span(pattern), found.rating, failures, source, tuple(filter(None, repairs))


@cached()
def _excuse(trace: Trace, failure: Failure) -> Applied | None:
    kind: type = type(failure)
    fitting = in_order(kind, "", trace.is_assumed(failure))
    return _first(trace, failure, failure.point, fitting)


def _first(trace: Trace, subject: Any, own: Place, fitting: _Fitting) -> Applied | None:
    """The first excuse that silences, or else the first that lowers."""
    for each, silences in fitting:
        if shown := each.test(trace, subject):
            return Applied(each, own if shown is True else shown, silences)
    return None


@cache
def in_order(kind: type, rule: str, heeds_hints: bool) -> list[tuple[Excuse, bool]]:
    silencing = {Strength.PROOF, Strength.HABIT, *[Strength.HINT] * heeds_hints}
    fitting = (e for e in EXCUSES if issubclass(kind, e.subject) and rule in (e.rules or [rule]))
    pairs = [(each, each.strength in silencing) for each in fitting]
    return sorted(pairs, key=lambda pair: not pair[1])
