"""A port gives what the program gave on a pretend GPU, there and on the CPU and a pretend Mac."""

import runpy
import sys
from functools import cache
from unittest.mock import patch

import cases
import ports
import pytest
import torch
from running import machine_with
from sampling import slow
from support import write
from torch.utils._pytree import tree_leaves

pytestmark = pytest.mark.filterwarnings("ignore")


def run(script, machine, names, *arguments):
    """The devices and the numbers of the tensors that it leaves in these variables."""
    torch.manual_seed(0)
    known = set(sys.modules)
    with (
        patch("sys.argv", [script.name, *arguments]),
        patch("sys.path", [str(script.parent), *sys.path]),
        patch("sys.dont_write_bytecode", True),
        patch.dict("os.environ"),
        torch.backends.cudnn.flags(),
        machine_with(machine),
    ):
        try:
            scope = runpy.run_path(str(script), run_name="__main__")
        finally:
            for name in set(sys.modules) - known:
                if str(script.parent) in (getattr(sys.modules[name], "__file__", None) or ""):
                    del sys.modules[name]
        found = [scope[name] for name in names]
        found = [each.state_dict() if isinstance(each, torch.nn.Module) else each for each in found]
        tensors = [torch.as_tensor(each) for each in tree_leaves(found)]
        numbers = [number for each in tensors for number in each.flatten().tolist()]
        return [str(each.device) for each in tensors], [each.dtype for each in tensors], numbers


def on_mac(devices):
    return ["mps:0" if each.startswith("cuda") else each for each in devices]


@pytest.mark.parametrize("idiom", [i for i in ports.IDIOMS if not i.left], ids=cases.name_of)
def test_idiom(idiom, project):
    write(idiom.before)
    devices, dtypes, numbers = run(project / "main.py", "cuda", ["result"])
    assert any(each.startswith("cuda") for each in devices)
    write(idiom.after)
    assert run(project / "main.py", "cuda", ["result"]) == (devices, dtypes, numbers)
    numbers = pytest.approx(numbers)
    assert run(project / "main.py", "cpu", ["result"]) == (["cpu"] * len(devices), dtypes, numbers)
    there, *rest = run(project / "main.py", "mps", ["result"])
    assert ([each[:3] for each in there], *rest) == (
        [e[:3] for e in on_mac(devices)],
        dtypes,
        numbers,
    )


def test_tensor_in_bfloat16_still_gets_its_autocast_on_the_cpu(project):
    source = """import torch
layer, kept = torch.nn.Linear(2, 2).cuda(), torch.zeros(2, dtype=torch.bfloat16).cuda()
with torch.autocast("cuda", dtype=torch.bfloat16):
    result = layer(kept)
"""
    write({"main.py": source})
    ports.port("--apply")
    assert run(project / "main.py", "cpu", ["result"])[:2] == (["cpu"], [torch.bfloat16])


SWITCHES = {
    "name": ["--device", "cpu"],
    "flag": ["--no-cuda"],
    "index": ["--gpu", "-1"],
}


@pytest.mark.parametrize("machine", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize(
    "idiom", [i for i in ports.IDIOMS if i.name.startswith("switch: ")], ids=cases.name_of
)
def test_switch_sends_all_to_the_cpu(idiom, machine, project):
    write(idiom.after)
    devices, *_ = run(project / "main.py", machine, ["result"], *SWITCHES[idiom.name.split()[1]])
    assert devices == ["cpu"]


@pytest.mark.parametrize(("machine", "device"), [("cuda", "cuda:1"), ("mps", "mps:0")])
def test_switch_sends_all_to_the_gpu_that_it_names(machine, device, project):
    write(next(each for each in ports.IDIOMS if each.name == "switch: name").after)
    assert run(project / "main.py", machine, ["result"], "--device", device)[0] == [device]


@cache
def train(version, machine, gpu):
    script = ports.PROJECT / version / "train.py"
    return run(script, machine, ["model", "history"], "--gpu", str(gpu))


def test_project_needs_cuda_before_it_is_ported():
    for machine in ("cpu", "mps"):
        with pytest.raises(SystemExit):
            train("before", machine, 0)


@pytest.mark.slow
@pytest.mark.parametrize("gpu", [0, 1])
def test_ported_project_gives_the_same_on_the_gpu_that_it_is_given(gpu):
    before = train("before", "cuda", gpu)
    assert set(before[0]) == {f"cuda:{gpu}"}
    assert train("after", "cuda", gpu) == before


@pytest.mark.parametrize(("machine", "device"), [("cpu", "cpu"), slow("mps", "mps:0")])
def test_ported_project_trains_without_cuda(machine, device):
    *_, expected = train("before", "cuda", 0)
    devices, _, numbers = train("after", machine, 0)
    assert set(devices) == {device}
    assert numbers == pytest.approx(expected, rel=1e-5, abs=1e-6)
    first_loss, last_loss = numbers[-6], numbers[-2] / 2  # The last row is doubled.
    assert last_loss < first_loss
