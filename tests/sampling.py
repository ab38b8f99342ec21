"""Divides the cases of an exhaustive test between `make test` and `make test-slow`."""

import random

import pytest


def seeded_sample(values, count):
    return random.Random(0).sample(values, count)


def slow(*arguments):
    """A case that only `make test-slow` runs."""
    return pytest.param(*arguments, marks=pytest.mark.slow)


def mostly_slow(values, quick):
    """For `parametrize`, with one argument: all but a seeded sample of `quick` values are slow."""
    values = list(values)
    chosen = seeded_sample(range(len(values)), min(quick, len(values)))
    return [each if at in chosen else slow(each) for at, each in enumerate(values)]


def sample_and_rest(values, quick):
    """For `parametrize`: a seeded sample of `quick` values, and then the rest, which is slow."""
    values = list(values)
    chosen = seeded_sample(values, quick)
    rest = [each for each in values if each not in chosen]
    return [
        pytest.param(chosen, id="sample"),
        pytest.param(rest, id="rest", marks=pytest.mark.slow),
    ]
