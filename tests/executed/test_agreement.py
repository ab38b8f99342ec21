"""The tables and both pretend GPUs, against what torch's CUDA build answered without a GPU."""

from collections import defaultdict
from contextlib import contextmanager

import asking
import pytest
import questions
import record_answers
import recorded
import torch
from null_cuda.build import Unavailable, interpreter
from pretend_gpu import pretend_gpu
from recorded import RAISES, UNTOLD
from sampling import sample_and_rest
from simulated import simulated

from devlint import check_source

pytestmark = pytest.mark.filterwarnings("ignore")

MIXES = {key: answer for key, answer in recorded.mixes().items() if answer != UNTOLD}
OPERATIONS = sorted({name for name, _, _ in MIXES})


@contextmanager
def judge():
    with pretend_gpu():
        yield lambda answer: answer


@contextmanager
def simulation():
    """It notes a failure and goes on."""
    with simulated() as journal:
        yield lambda answer: RAISES if journal.take() else answer


def sample_of(name, number):
    return questions.numbered_samples(name)[number][0]


@pytest.mark.parametrize("machine", [judge, simulation])
@pytest.mark.parametrize("name", ["idioms", "numpy"])
def test_idioms(machine, name):
    answers = recorded.idioms(name)
    with machine() as told:
        wrong = {idiom for idiom in answers if told(asking.idiom(idiom)) != answers[idiom]}
    assert wrong == recorded.differences(machine.__name__) & answers.keys()


def test_idioms_work_on_the_cpu():
    """Without CUDA, one that asks for it by name has nothing to say."""
    idioms = [each for each in recorded.idioms("idioms") if "torch.cuda." not in each]
    assert not [each for each in idioms if asking.idiom(each) == RAISES]


def assert_only_known_differences(who, names, wrong):
    known = recorded.differences(who) & {*names}
    assert wrong.keys() == known, {name: wrong.get(name) for name in wrong.keys() ^ known}


@pytest.mark.parametrize("machine", [judge, simulation])
@pytest.mark.parametrize("names", sample_and_rest(OPERATIONS, 120))
def test_mixes(machine, names):
    trials = [(key, sample_of(*key[:2])) for key in MIXES if key[0] in names]
    wrong = defaultdict(list)
    with machine() as told:
        for (name, number, mix), sample in trials:
            if (answer := told(asking.mix(name, sample, mix))) != MIXES[name, number, mix]:
                wrong[name].append(f"{number} {mix}:{MIXES[name, number, mix]}, not {answer}")
    assert len(trials) > 1000
    assert_only_known_differences(machine.__name__, names, wrong)


CASTS = {key: answer for key, answer in recorded.casts().items() if answer != UNTOLD}


@pytest.mark.parametrize("names", sample_and_rest(sorted({name for name, _ in CASTS}), 120))
def test_dtypes(names):
    trials = [(key, questions.float_sample(key[0])) for key in CASTS if key[0] in names]
    wrong = defaultdict(list)
    with simulation() as told:
        for (name, word), sample in trials:
            if (answer := told(asking.cast(name, sample, word))) != CASTS[name, word]:
                wrong[name].append(f"{word}:{CASTS[name, word]}, not {answer}")
    assert len(trials) > 500
    assert_only_known_differences("dtypes", names, wrong)


def spelled(value, letters):
    if torch.is_tensor(value):
        made = f"torch.ones({tuple(value.shape)}, dtype={value.dtype})"
        return made if next(letters) in "cC" else f"{made}.to(device)"
    if isinstance(value, list | tuple):
        return f"[{', '.join(spelled(each, letters) for each in value)}]"
    return repr(value)


def call_of(name, sample, mix):
    letters = iter(mix)
    given = [spelled(each, letters) for each in sample[0]]
    given += [f"{key}={spelled(each, letters)}" for key, each in sample[1].items()]
    callee = f"{given.pop(0)}.{name[7:]}" if name.startswith("Tensor.") else f"torch.{name}"
    return f"{callee}({', '.join(given)})"


@pytest.mark.parametrize("names", sample_and_rest(OPERATIONS, 60))
def test_the_analysis_on_mixes(names):
    """It takes all GPUs for one, and lets a 0-dim tensor pass where that depends on shapes."""
    false, found = defaultdict(list), []
    for name in names:
        numbers = {mix: n for each, n, mix in MIXES if each == name and "h" not in mix.lower()}
        calls = [call_of(name, sample_of(name, n), mix) for mix, n in numbers.items()]
        findings = check_source(recorded.HEAD + "\n".join(calls))
        for row, (mix, n) in enumerate(numbers.items(), recorded.HEAD.count("\n") + 1):
            severities = {each.severity for each in findings if each.location.row == row}
            if MIXES[name, n, mix] == RAISES:
                found.append(bool(severities))
            elif "error" in severities:
                false[name].append(mix)
    print(f"found {sum(found)} of {len(found)}")
    assert_only_known_differences("analysis", names, false)
    assert sum(found) > 0.95 * len(found)


@pytest.fixture(scope="module")
def cuda_build():
    try:
        return interpreter()
    except Unavailable as reason:
        pytest.skip(f"torch's CUDA build can't be set up here: {reason}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["idioms", "numpy"])
def test_torch_gives_the_recorded_answers_to_idioms(cuda_build, name):
    answers = recorded.idioms(name)
    assert record_answers.idioms(cuda_build, [*answers]) == answers, "make answers"


@pytest.mark.slow
def test_torch_gives_the_recorded_answers_to_refusals(cuda_build):
    assert record_answers.refusals(cuda_build) == recorded.idioms("refusals"), "make answers"


@pytest.mark.slow
def test_torch_gives_the_recorded_answers_to_mixes(cuda_build):
    """A few fail even on one GPU, depending on what the stand-ins leave in memory."""
    answers = record_answers.mixes(cuda_build, [*MIXES])
    unmixed = (key for key in answers if {*key[2].lower()} == {"g"})
    broken = {key[:2] for key in unmixed if answers[key] in (RAISES, UNTOLD)}
    told = {key: each for key, each in answers.items() if each != UNTOLD and key[:2] not in broken}
    assert len(told) > 0.99 * len(MIXES) > 10_000
    assert told == {key: MIXES[key] for key in told}, "make answers"


@pytest.mark.slow
def test_torch_gives_the_recorded_answers_to_dtypes(cuda_build):
    answers = record_answers.casts(cuda_build, [*CASTS])
    told = {key: each for key, each in answers.items() if each != UNTOLD}
    assert len(told) > 0.99 * len(CASTS) > 5000
    assert told == {key: CASTS[key] for key in told}, "make answers"
