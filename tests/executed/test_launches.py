"""The ways that training on two GPUs is started. Every rendezvous is on loopback."""

import json
import re
import socket
import sys
from pathlib import Path

import pytest
from forked import devlint_run, python
from sampling import slow
from support import DEVLINT, ROOT, write

TORCHRUN = "--nproc_per_node=2 --master_addr=127.0.0.1 --master_port={port} m.py"
ACCELERATE = "--multi_gpu --num_processes=2 --main_process_ip=127.0.0.1 --main_process_port={port}"
LAUNCHES = [
    ("ddp", f"torchrun {TORCHRUN}", "--gpus=2 -m torch.distributed.run " + TORCHRUN),
    ("accelerated", *[f"--gpus=2 accelerate launch {ACCELERATE} m.py"] * 2),
    ("lightning_ddp", *["--gpus=2 m.py"] * 2),
    ("sharded", *["--gpus=2 m.py"] * 2),
    ("pool", *["--gpus=2 m.py"] * 2),
]
# Forks have torch imported already.
TWO_RANKS = """\
import multiprocessing, os, sys, torch
import torch.distributed as dist
from torch import nn

def main(rank):
    torch.cuda.set_device(rank)
    {before}
    dist.init_process_group({backend}, rank=rank, world_size=2)
    {after}

other = multiprocessing.get_context("fork").Process(target=main, args=[1])
other.start()
main(0)
other.join()
sys.exit(other.exitcode)
"""


@pytest.fixture(autouse=True)
def port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        number = server.getsockname()[1]
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("MASTER_PORT", str(number))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return number


def run(*arguments):
    done = devlint_run("--output-format=json", "-o", "report.json", *arguments)
    return done, json.loads(Path("report.json").read_text())


def on_two_ranks(after, backend="'nccl'"):
    write({"m.py": TWO_RANKS.format(before="", backend=backend, after=after)})
    done, found = run("--gpus=2", "m.py")
    assert done.returncode == bool(found), done.stderr
    return [each["message"] for each in found]


@pytest.mark.slow
@pytest.mark.parametrize("is_mended", [False, True], ids=["planted", "mended"])
@pytest.mark.parametrize("launch", LAUNCHES, ids=lambda each: each[0])
def test_launch(port, launch, is_mended):
    name, *commands = launch
    source = (ROOT / f"tests/fixtures/launches/{name}.py").read_text()
    planted = [row for row, line in enumerate(source.splitlines(), 1) if "# planted" in line]
    mended = re.sub(r"(torch.ones\(\d)", r"\1, device='cuda'", source)
    write({"m.py": mended if is_mended else source})
    done, found = run(*commands[is_mended].format(port=port).split())
    assert [each["location"]["row"] for each in found] == ([] if is_mended else planted)
    assert done.returncode == (not is_mended), done.stderr
    assert sorted(done.stdout.splitlines()) == ["on cuda:0", "on cuda:1"]
    assert ("found no device failure" in done.stderr) == is_mended


@pytest.mark.parametrize(
    ("backend", "is_refused"),
    [("'nccl'", True), ("None", True), ("'gloo'", False), slow("'cpu:gloo,cuda:nccl'", False)],
)
def test_a_cpu_tensor_in_a_collective(backend, is_refused):
    after = "c = torch.ones(1); dist.all_reduce(c); assert c.cuda() == 2"
    assert bool(on_two_ranks(after, backend)) == is_refused


def test_what_nccl_takes():
    after = """
    assert dist.is_nccl_available() and dist.get_backend() == "nccl"
    dist.all_gather_object(both := [None, None], rank)
    dist.broadcast_object_list(first := [rank])
    dist.all_reduce(mean := torch.tensor([rank * 1.0]).cuda(), dist.ReduceOp.AVG)
    assert (both, first, mean.item(), mean.device.index) == ([0, 1], [0], 0.5, rank)
    dist.all_gather_into_tensor(stacked := torch.empty(2).cuda(), torch.tensor(rank * 1.0).cuda())
    dist.all_gather(uneven := [torch.empty(n).cuda() for n in (1, 2)], stacked[1 - rank :])
    assert [each.tolist() for each in uneven] == [[1], [0, 1]]
    dist.reduce_scatter_tensor(mean, torch.ones(2).cuda())
    dist.all_to_all(uneven, [stacked[: rank + 1] + to for to in range(2)])
    assert [each.tolist() for each in uneven] == [[rank], [rank, rank + 1]]
    (dist.recv if rank else dist.send)(mean, 1 - rank)
    dist.all_reduce(torch.ones(1), group=dist.new_group(backend="gloo"))
    dist.new_group([0], pg_options=dist.ProcessGroupNCCL.Options(is_high_priority_stream=True))
    dist.barrier(device_ids=[rank])
    """
    assert on_two_ranks(after) == []


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ("dist.all_reduce(torch.ones(1, device='cuda:0'))", "from two ranks"),
        ("dist.broadcast(torch.ones(1), 0, dist.new_group([0, 1]))", "on the CPU"),
        ("dist.gather(torch.ones(1).cuda(), None if rank else [*torch.ones(2, 1)])", "on the CPU"),
        ("dist.all_reduce(torch.ones(2, 2).cuda().t())", "isn't contiguous"),
        slow("nn.parallel.DistributedDataParallel(nn.Linear(1, 1))", "on the CPU"),
    ],
)
def test_what_nccl_refuses(after, said):
    (message,) = on_two_ranks(after)
    assert said in message


def test_sync_batch_norm_is_batch_norm_of_both_halves():
    after = """
    torch.manual_seed(0)
    whole, weights = torch.rand(4, 3, 2, requires_grad=True), torch.rand(4, 3, 2)
    plain, synced = nn.BatchNorm1d(3), nn.SyncBatchNorm(3).cuda()
    (plain(whole) * weights).sum().backward()
    half = whole.detach()[rank::2].cuda().requires_grad_()
    (synced(half) * weights[rank::2].cuda()).sum().backward()
    dist.all_reduce(synced.weight.grad)
    for ours, expected in [
        (half.grad, whole.grad[rank::2]),
        (synced.weight.grad, plain.weight.grad),
        (synced.running_var, plain.running_var),
        (synced(half), plain(whole)[rank::2]),
    ]:
        torch.testing.assert_close(ours.cpu(), expected)
    """
    assert on_two_ranks(after) == []


def test_a_rank_knows_where_another_saved_from():
    after = """
    if not rank:
        torch.save(torch.rand(3).cuda(), "saved.pt")
    dist.barrier()
    assert torch.load("saved.pt").device == torch.device("cuda:0")
    """
    assert on_two_ranks(after) == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems hide a process's sockets")
def test_nothing_listens_beyond_loopback():
    after = """
    import psutil
    dist.all_reduce(torch.ones(1).cuda())
    listening = {c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"}
    assert listening and listening <= {"127.0.0.1", "::1"}, listening
    dist.barrier()
    """
    assert on_two_ranks(after) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "1 / (1 - rank); dist.barrier()"),
        slow("", "1 / rank; dist.barrier()"),
        slow("1 / (1 - rank)", ""),
    ],
    ids=["the child", "the parent", "before they meet"],
)
def test_a_rank_that_fails_leaves_none_waiting(before, after):
    write({"m.py": TWO_RANKS.format(before=before, backend="'nccl'", after=after)})
    done = python(DEVLINT, "run", "--gpus=2", "m.py")
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (1, True)
    assert "stopped early" in done.stderr


@pytest.mark.parametrize(("last", "status"), [("dist.barrier()", 0), ("1 / 0", 1)])
def test_a_rank_that_is_still_at_work_at_the_bound(last, status):
    after = f"""
    net = nn.Linear(1, 1).cuda()
    torch.optim.SGD(net.parameters()).step()
    dist.barrier()
    {last} if rank else net(torch.ones(1).cuda())
    """
    write({"m.py": TWO_RANKS.format(before="", backend="'nccl'", after=after)})
    done = python(DEVLINT, "run", "--gpus=2", "--max-steps=1", "m.py")
    assert (done.returncode, "found no device failure" in done.stderr) == (status, not status)
