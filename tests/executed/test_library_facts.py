"""Runs Lightning, torchmetrics, transformers and Accelerate, to check what `knowledge` says."""

import importlib

import lightning
import pytest
import torch
import torchmetrics
import transformers
from pretend_gpu import pretend_gpu
from simulated import simulated
from torch import nn

from devlint.knowledge import ecosystem, libraries

pytestmark = pytest.mark.filterwarnings("ignore")


class Watched(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 1)

    def training_step(self, batch):
        return self.layer(batch).sum()

    def predict_step(self, batch):
        return self.layer(batch)

    validation_step = test_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(accelerator="cuda", steps=1):
    return lightning.Trainer(accelerator=accelerator, devices=1, max_steps=steps, barebones=True)


def rows():
    return torch.utils.data.DataLoader(torch.ones(4, 3), 2)


def test_where_things_are_in_each_hook(tmp_path):
    seen = {}

    def watch(name):
        def hook(self, *given, **named):
            devices = self.device, self.layer.weight.device, torch.ones(1).device
            seen[name] = [each.type for each in devices]

        return hook

    first = trainer("cpu")
    first.fit(Watched(), rows())
    first.save_checkpoint(tmp_path / "last.ckpt")
    hooks = ecosystem.LIGHTNING_BUILDING_HOOKS
    model = type("Hooked", (Watched,), {name: watch(name) for name in hooks})()
    with pretend_gpu():
        trainer(steps=2).fit(model, rows(), ckpt_path=tmp_path / "last.ckpt")
    own, weights, new = ({name for name in seen if seen[name][at] == "cuda"} for at in range(3))
    assert seen.keys() == hooks
    assert own == ecosystem.LIGHTNING_PLACED_HOOKS
    assert not weights
    assert new == {ecosystem.LIGHTNING_DEFAULT_DEVICE_HOOK}


@pytest.mark.parametrize("name", sorted(ecosystem.TRAINER_RUNS))
def test_trainer_leaves_all_on_the_cpu(name):
    with pretend_gpu() as device:
        model = Watched().to(device)
        results = getattr(trainer(), name)(model, rows())
        outputs = results if name == "predict" else []
        assert {each.device.type for each in (model.layer.weight, *outputs)} == {"cpu"}


def test_step_that_takes_the_iterator_gets_unmoved_batches():
    class Stepping(Watched):
        def training_step(self, dataloader_iter):
            batch, _, _ = next(dataloader_iter)
            self.places = batch.device.type, self.device.type
            return self.layer(batch.to(self.device)).sum()

    with pretend_gpu():
        trainer().fit(model := Stepping(), rows())
    assert model.places == ("cpu", "cuda")


@pytest.mark.parametrize("name", [*sorted(ecosystem.SUMMING_METRICS), "BinaryConfusionMatrix"])
def test_moved_metric_takes_cpu_tensors(name):
    make = getattr(torchmetrics, name, None) or getattr(torchmetrics.classification, name)
    given = torch.tensor([0.2, 0.9, 0.4]), torch.tensor([0.0, 1.0, 1.0])
    with pretend_gpu() as device:
        metric = make(*[2.0] * ("Beta" in name)).to(device)
        try:
            metric(*given[: 1 if name.endswith("Metric") else 2])
        except RuntimeError:
            assert name not in ecosystem.SUMMING_METRICS
        else:
            assert name in ecosystem.SUMMING_METRICS


@pytest.mark.parametrize("family", ["llama", "bert"])
def test_model_moves_a_mask_of_two_dimensions(family):
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 8)
    config = transformers.AutoConfig.for_model(
        family, num_hidden_layers=1, num_attention_heads=1, **sizes
    )
    with pretend_gpu() as device:
        model = transformers.AutoModel.from_config(config).to(device)
        ids = torch.ones(1, 4, dtype=torch.long, device=device)
        model(ids, attention_mask=torch.tensor([[0, 1, 1, 1]]))
        with pytest.raises(RuntimeError, match="device"):
            model(ids, attention_mask=torch.ones(1, 1, 4, 4))


@pytest.mark.parametrize("name", sorted(libraries.DISPATCHERS))
def test_dispatched_model_moves_its_input(name, tmp_path):
    dispatch = getattr(importlib.import_module("accelerate"), name.partition(".")[2])
    model, places = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1)), {"0": 0, "1": "cpu"}
    torch.save(model.state_dict(), path := str(tmp_path / "weights.bin"))
    given = {
        "dispatch_model": [places],
        "load_checkpoint_and_dispatch": [path, places],
        "cpu_offload": [0],
        "disk_offload": [tmp_path, 0],
    }
    with simulated():  # Accelerate rebuilds parameters in a way that the judge doesn't model.
        assert dispatch(model, *given[dispatch.__name__]) is model
        assert model(torch.ones(2, 3)).device.type == "cpu"


@pytest.mark.parametrize(
    "name",
    [
        "accelerate.big_modeling.dispatch_model",
        "lightning.pytorch.trainer.trainer.Trainer",
        "torch.utils.data.dataloader.DataLoader",
        "torch.utils.data.dataset.random_split",
    ],
)
def test_public_name_is_the_same_object(name):
    public = libraries.public_name(name)
    parts = (each.rpartition(".") for each in (name, public))
    one, other = (getattr(importlib.import_module(home), last) for home, _, last in parts)
    assert public != name and one is other
