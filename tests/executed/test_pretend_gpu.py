"""What the pretend GPU accepts, what it refuses, and five reported bugs reproduced on it."""

from __future__ import annotations

import copy
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightning as L
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
import torch.nn.functional as F
from pretend_gpu import pretend_gpu
from pyro import poutine
from pyro.infer import Trace_ELBO
from pyro.infer.autoguide import AutoDelta, AutoGuideList, AutoLowRankMultivariateNormal
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.data import DataLoader, TensorDataset

Program = Callable[[torch.device], Tensor]
CPU = torch.device("cpu")
MISMATCH = "same device"

pytestmark = pytest.mark.filterwarnings("ignore:.*(copy construct|self.log):UserWarning")


@pytest.fixture
def gpu() -> Iterator[torch.device]:
    with pretend_gpu() as device:
        yield device


def run(program: Program, device: torch.device) -> Tensor:
    torch.manual_seed(0)
    pyro.clear_param_store()
    return program(device).detach().cpu()


def assert_same_as_cpu(program: Program) -> None:
    expected = run(program, CPU)
    with pretend_gpu() as device:
        actual = run(program, device)
    torch.testing.assert_close(actual, expected)


def assert_fixed(before: Program, after: Program, error: str = MISMATCH) -> None:
    """`before` fails only on the GPU, and `after` gives its CPU result on both devices."""
    with pretend_gpu() as device, pytest.raises(RuntimeError, match=error):
        run(before, device)
    torch.testing.assert_close(run(after, CPU), run(before, CPU))
    assert_same_as_cpu(after)


def evaluate(source: str, device: torch.device) -> Tensor:
    """Run statements separated by `; ` and return the last, an expression."""
    libraries = {"torch": torch, "nn": nn, "F": F, "np": np, "copy": copy, "Normal": Normal}
    names: dict[str, Any] = {
        **libraries,
        "x": torch.arange(1.0, 7.0).view(2, 3).to(device),
        "cpu": torch.full((2, 3), 4.0),
        "scalar": torch.tensor(2.0),
        "index": torch.tensor([1, 0]),
    }
    *statements, result = source.split("; ")
    exec("\n".join(statements), names)
    return eval(result, names)


ENDS_ON_GPU = """
cpu.to(x.device)
cpu.to(x)
cpu.type_as(x)
cpu.type(x.type())
x.new_zeros(2)
x.new_tensor([1, 2])
x.new([1, 2])
torch.ones_like(x)
torch.as_tensor(x)
torch.tensor(x)
torch.Tensor(x)
nn.Parameter(x)
torch.zeros(2, device=x.device)
torch.randn(2, device=x.device)
torch.randperm(5, device=x.device)
torch.normal(0, 1, (2,), device=x.device)
torch.tensor([[1, 2]], device=x.device)
torch.as_tensor(np.ones(2), device=x.device)
torch.hann_window(4, device=x.device)
torch.tril_indices(2, 2, device=x.device)
x + scalar
scalar * x
scalar / x.sum()
x // scalar
x > scalar
x.mul_(scalar)
torch.maximum(x, scalar)
torch.where(x > 2, x, scalar)
x.masked_fill(x > 2, scalar)
x.fill_(scalar)
x.clamp(max=2)
x[index]
x[cpu > 0]
x[[1, 0], 1:]
x[0] = cpu[0]; x
x[:, 1:] = cpu[:, 1:]; x
x[index] = scalar; x
x[x > 2] = 0; x
row = x[1]; row += 1; x
x.copy_(cpu)
x.view_as(cpu)
x.t_(); x.reshape(x.shape[0], -1)
out = x.new_empty(0); torch.add(x, x, out=out); out.view(out.shape[1], 2)
x.data = x * 2; x
cpu.data = x; cpu
copy.deepcopy(x)
total = scalar; total = total + x.sum(); total
total = 0; total += x.sum(); total
torch.fft.fft(x).conj() * 2
torch.fft.fft(x).conj().imag + 1
Normal(0, 1).log_prob(x)
Normal(x, 1).rsample()
F.one_hot(index.to(x.device))
"""

ENDS_ON_CPU = """
x.cpu()
x.type(torch.FloatTensor)
x.type_as(cpu)
cpu.copy_(x)
cpu.expand_as(x)
cpu.view_as(x)
cpu[0] = x[0]; cpu
cpu[x.argmin()]
torch.zeros(x.shape, dtype=x.dtype)
torch.tensor([x.sum(), x.max()])
torch.tensor(x.tolist()) + x.sum().item()
torch.from_numpy(x.cpu().numpy())
torch.from_numpy(x.numpy(force=True))
"""

REFUSED = """
x + cpu
x + torch.ones(1)
cpu * x.sum()
x + scalar.expand(2, 3)
scalar += x.sum(); scalar
x @ cpu.T
torch.cat([x, cpu])
torch.cat([torch.tensor([]), x])
torch.stack([x.sum(), scalar])
x.clamp(max=scalar)
torch.logaddexp(x, scalar)
torch.equal(x, cpu)
torch.where(cpu > 0, x, x)
x.masked_fill(cpu > 0, 0)
cpu[index.to(x.device)]
cpu[x > 2]
x[index] = cpu; x
x[0] += cpu[0]; x
x.index_select(0, index)
x.gather(1, index[:, None])
x.scatter(1, index[:, None], 0)
F.embedding(index, x)
F.cross_entropy(x, index)
nn.Linear(3, 1)(x)
nn.Conv1d(2, 1, 1)(x)
Normal(cpu, 1).log_prob(x)
Normal(x, scalar).rsample()
"""


@pytest.mark.parametrize(
    ("source", "where"),
    [(line, "cuda:0") for line in ENDS_ON_GPU.strip().splitlines()]
    + [(line, "cpu") for line in ENDS_ON_CPU.strip().splitlines()],
)
def test_accepted(source: str, where: str) -> None:
    assert_same_as_cpu(partial(evaluate, source))
    with pretend_gpu() as device:
        assert evaluate(source, device).device == torch.device(where)


@pytest.mark.parametrize("source", REFUSED.strip().splitlines())
def test_refused(source: str) -> None:
    evaluate(source, CPU)
    with pretend_gpu() as device, pytest.raises(RuntimeError, match=MISMATCH):
        evaluate(source, device)


@pytest.mark.parametrize(
    ("source", "index"),
    [
        ("cpu.cuda()", 0),
        ("cpu.cuda(non_blocking=True)", 0),
        ("cpu.to('cuda')", 0),
        ("cpu.to('cuda' if torch.cuda.is_available() else 'cpu')", 0),
        ("cpu.type(torch.cuda.FloatTensor)", 0),
        ("cpu.cuda(1)", 1),
        ("cpu.to(1)", 1),
        ("torch.ones(1, device='cuda:1')", 1),
        ("nn.Linear(1, 1).cuda(1).weight", 1),
        ("x.cuda()", 0),
        ("x.new_tensor([1])", 1),
        ("cpu.type_as(x)", 1),
        ("cpu.type(x.type())", 0),
    ],
)
def test_device_index(gpu: torch.device, source: str, index: int) -> None:
    result = evaluate(source, torch.device("cuda:1"))
    assert result.device == torch.device("cuda", index)
    assert result.is_cuda and not result.is_meta and not result.is_cpu


def test_two_gpus_do_not_mix(gpu: torch.device) -> None:
    with pytest.raises(RuntimeError, match="cuda:0 and cuda:1"):
        evaluate("x + x.sum().cuda(1)", gpu)


@pytest.mark.parametrize("source", ["x.numpy()", "np.asarray(x)", "x + np.ones(3)"])
def test_numpy_is_refused(gpu: torch.device, source: str) -> None:
    with pytest.raises(TypeError, match="can't convert cuda:0"):
        evaluate(source, gpu)


def test_cpu_generator_is_refused(gpu: torch.device) -> None:
    torch.randn(2, generator=torch.Generator()).to(gpu)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.randn(2, generator=torch.Generator(), device=gpu)


def test_default_device(gpu: torch.device) -> None:
    with torch.device("cuda"):
        assert nn.Linear(1, 1).weight.device == torch.zeros(1).device == gpu
        assert torch.Tensor(1).device == torch.from_numpy(np.ones(1)).device == CPU
    assert torch.zeros(1).device == CPU


def test_real_meta_device_is_untouched(gpu: torch.device) -> None:
    assert (torch.ones(1, device="meta") + 1).is_meta


def test_saved_tensors_load_on_the_cpu(gpu: torch.device) -> None:
    file = io.BytesIO()
    torch.save(torch.ones(2, device=gpu), file)
    file.seek(0)
    assert torch.equal(torch.load(file), torch.ones(2))


def test_leaves_nothing_behind() -> None:
    is_available = torch.cuda.is_available
    with pytest.raises(KeyError), pretend_gpu():
        raise KeyError
    assert torch.cuda.is_available is is_available
    assert not torch.__future__.get_swap_module_params_on_conversion()
    assert not torch._C._only_lift_cpu_tensors()


def test_module_to_moves_only_registered_state(gpu: torch.device) -> None:
    model = nn.Linear(2, 2)
    model.register_buffer("buffer", torch.ones(2), persistent=False)
    model.plain = torch.ones(2)
    weight = model.weight
    assert model.to(gpu) is model and model.weight is weight
    assert (weight.device, model.buffer.device, model.plain.device) == (gpu, gpu, CPU)
    assert model.cpu().weight.device == CPU


def test_moved_parameter_is_not_registered(gpu: torch.device) -> None:
    model = nn.Module()
    model.lost = nn.Parameter(torch.ones(1)).cuda()
    model.kept = nn.Parameter(torch.ones(1).cuda())
    assert list(model.state_dict()) == ["kept"]


def test_training_matches_cpu() -> None:
    def train(device: torch.device) -> Tensor:
        model = nn.Sequential(
            nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(),
            nn.TransformerEncoderLayer(4, 2, 8, dropout=0), nn.Flatten(), nn.Linear(16, 2),
        )  # fmt: skip
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        model.to(device)
        x, y = torch.randn(5, 2, 6).to(device), torch.randint(2, (5,)).to(device)
        for _ in range(3):
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
        with torch.inference_mode():
            return model.eval()(x)

    assert_same_as_cpu(train)


def test_checks_hold_in_inference_mode(gpu: torch.device) -> None:
    with torch.inference_mode():
        assert evaluate("cpu.expand_as(x)", gpu).device == CPU
        with pytest.raises(RuntimeError, match=MISMATCH):
            evaluate("F.linear(x, cpu)", gpu)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_rnn_state(kind: type[nn.RNNBase], packed: bool) -> None:
    def program(prepare: Callable[..., Tensor], device: torch.device) -> Tensor:
        rnn, x = kind(3, 4, num_layers=2).to(device), torch.randn(5, 2, 3).to(device)
        h = prepare(torch.randn(2, 3, 4), device)
        data = pack_padded_sequence(x, [5, 3]) if packed else x
        output, _ = rnn(data, (h, h) if kind is nn.LSTM else h)
        return pad_packed_sequence(output)[0] if packed else output

    good = partial(program, lambda h, device: h.to(device)[:, :2].contiguous())
    on_cpu = partial(program, lambda h, device: h[:, :2])
    strided = partial(program, lambda h, device: h.to(device)[:, :2])
    assert_fixed(on_cpu, good, "input tensor at cuda:0 and hidden tensor at cpu")
    assert_fixed(strided, good, "hx is not contiguous")


def test_lstm_cell_state_must_be_contiguous(gpu: torch.device) -> None:
    h = torch.zeros(2, 2, 4, device=gpu)
    with pytest.raises(RuntimeError, match="cx is not contiguous"):
        nn.LSTM(4, 4, 2).to(gpu)(h, (h, h.transpose(0, 1)))


def test_rnn_cell_accepts_strided_state(gpu: torch.device) -> None:
    h = torch.zeros(4, 4, device=gpu).t()
    assert nn.GRUCell(4, 4).to(gpu)(h, h).device == gpu


def test_packing_needs_cpu_lengths(gpu: torch.device) -> None:
    x, lengths = torch.ones(3, 2, 1, device=gpu), torch.tensor([2, 3])
    packed = pack_padded_sequence(x, lengths, enforce_sorted=False)
    assert (packed.data.device, packed.batch_sizes.device) == (gpu, CPU)
    with pytest.raises(RuntimeError, match="1D CPU int64 tensor"):
        pack_padded_sequence(x, lengths.to(gpu), enforce_sorted=False)


def test_lightning_device(gpu: torch.device) -> None:
    module = L.LightningModule()
    assert module.device == CPU
    assert module.to("cuda").device == gpu
    assert module.cuda(1).device == torch.device("cuda:1")


@pytest.mark.filterwarnings("ignore")
def test_lightning_trainer(gpu: torch.device) -> None:
    seen = {}

    class Model(L.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.layer = nn.Linear(2, 1)

        def setup(self, stage: str) -> None:
            seen["setup"] = self.device, self.layer.weight.device

        def training_step(self, batch: Tensor, batch_idx: int) -> Tensor:
            seen["step"] = self.device, batch.device
            return self.layer(batch).sum()

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.Adam(self.parameters())

    trainer = L.Trainer(accelerator="cuda", devices=1, max_epochs=1, barebones=True)
    trainer.fit(Model(), DataLoader(torch.ones(4, 2), batch_size=2))
    assert seen == {"setup": (gpu, CPU), "step": (gpu, gpu)}


def test_plate_device(gpu: torch.device) -> None:
    with pyro.plate("a", 3) as default, pyro.plate("b", 3, 2, device=gpu) as placed:
        assert (default.device, placed.device) == (CPU, gpu)


def test_reported_hidden_state_created_on_cpu() -> None:
    class Model(L.LightningModule):
        def __init__(self, fixed: bool) -> None:
            super().__init__()
            self.lstm, self.fixed = nn.LSTM(3, 4), fixed

        def training_step(self, batch: Tensor, batch_idx: int) -> Tensor:
            h = torch.zeros(1, 2, 4, device=self.device) if self.fixed else torch.zeros(1, 2, 4)
            return self.lstm(batch, (h, h))[0].square().mean()

    def program(fixed: bool, device: torch.device) -> Tensor:
        model = Model(fixed).to(device)
        model.training_step(torch.randn(5, 2, 3).to(device), 0).backward()
        return model.lstm.weight_ih_l0.grad

    assert_fixed(partial(program, False), partial(program, True), "Input and hidden tensors")


def test_reported_device_captured_in_init() -> None:
    class Model(L.LightningModule):
        def __init__(self, fixed: bool) -> None:
            super().__init__()
            self.embed, self.fixed, self.captured = nn.Embedding(5, 2), fixed, self.device

        def training_step(self, batch: tuple[list[int], list[int]], batch_idx: int) -> Tensor:
            tokens, labels = batch
            ids = torch.tensor(tokens).to(self.device if self.fixed else self.captured)
            return F.cross_entropy(self.embed(ids), torch.LongTensor(labels).to(self.device))

    def program(fixed: bool, device: torch.device) -> Tensor:
        return Model(fixed).to(device).training_step(([4, 2], [0, 1]), 0)

    assert_fixed(partial(program, False), partial(program, True))


def test_reported_advice_about_type_as_is_wrong(gpu: torch.device) -> None:
    labels = evaluate("index.type_as(x)", gpu)
    assert (labels.device, labels.dtype) == (gpu, torch.float32)
    with pytest.raises(TypeError, match="device"):
        evaluate("index.type_as(x, device=x.device)", gpu)


def test_reported_batches_left_on_cpu() -> None:
    def program(fixed: bool, device: torch.device) -> Tensor:
        model = nn.Linear(3, 3).to(device)
        optimizer = torch.optim.Adam(model.parameters())
        for (x,) in DataLoader(TensorDataset(torch.randn(8, 3)), batch_size=4, shuffle=True):
            x = x.to(device) if fixed else x
            optimizer.zero_grad()
            F.mse_loss(model(x), x).backward()
            optimizer.step()
        return model.weight

    assert_fixed(partial(program, False), partial(program, True), "same device.*addmm")


def test_reported_autoguide_replaces_plate_device() -> None:
    def program(fixed: bool, device: torch.device) -> Tensor:
        zero, count = torch.zeros((), device=device), torch.tensor([2], device=device)

        def plate() -> pyro.plate:
            return pyro.plate("cards", 3, dim=-1, device=device)

        def model() -> None:
            phi = pyro.sample("phi", dist.Normal(zero, 1))
            with plate() as cards, poutine.mask(mask=cards < count):
                pyro.sample("theta", dist.Normal(phi, 1))

        # The model's plate already names its device; the guide's copy of it does not.
        guide = AutoGuideList(model, create_plates=plate if fixed else None)
        guide.append(AutoDelta(poutine.block(model, expose=["phi"])))
        guide.append(AutoLowRankMultivariateNormal(poutine.block(model, hide=["phi"])))
        return Trace_ELBO().differentiable_loss(model, guide)

    assert_fixed(partial(program, False), partial(program, True))


def test_reported_state_sliced_along_batch() -> None:
    def program(fixed: bool, layers: int, valid: int, device: torch.device) -> Tensor:
        state = torch.randn(layers, 3, 4).to(device)
        state = state.index_select(1, torch.tensor([2, 0, 1], device=device))
        assert state.is_contiguous()
        state = state[:, :valid, :].contiguous() if fixed else state[:, :valid, :]
        x = pack_padded_sequence(torch.randn(5, valid, 2).to(device), [5] * valid)
        return nn.GRU(2, 4, layers).to(device)(x, state)[1]

    before, after = partial(program, False, 2, 2), partial(program, True, 2, 2)
    assert_fixed(before, after, "hx is not contiguous")
    # One layer, or a batch without empty rows, hides the bug.
    assert_same_as_cpu(partial(program, False, 1, 2))
    assert_same_as_cpu(partial(program, False, 2, 3))
