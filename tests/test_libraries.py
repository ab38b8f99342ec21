"""What is reported around libraries. `executed/test_library_facts.py` runs the installed ones.

Each program is correct with the first text in place of `...`, and has a bug with the second.
"""

import re

import pytest

from devlint import check_source

HEAD = """\
import accelerate, lightning, monai, torch, torchmetrics, torchvision, transformers
import torch_geometric as pyg
from torch import nn
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
"""
FIT = """
class Fit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 1)
    def forward(self, x):
        return self.layer(x)
"""
SCALED = """
    def training_step(self, batch):
        return self.layer(batch * self.scale).sum()
"""
TRAINED = FIT + "model = Fit().to(device)\ntrainer = lightning.Trainer()\n"
GRAPHS = """
conv = pyg.nn.GCNConv(3, 2).to(device)
for batch in pyg.loader.DataLoader(graphs):
    conv(batch.x, batch.edge_index)
"""
LINEAR = "model = nn.Linear(3, 1).to(device)\n"
PROGRAMS = {
    "configure_model has a default device": (
        FIT + "    def ...(self):\n        self.scale = torch.ones(3)" + SCALED,
        ("configure_model", "setup", "error DEV008"),
    ),
    "so have its helpers": (
        FIT + "    def ...(self):\n        self.make()\n"
        "    def make(self):\n        self.scale = torch.ones(3)" + SCALED,
        ("configure_model", "setup", "error DEV008"),
    ),
    "setup knows the device": (
        FIT
        + "    def ...(self, stage):\n        self.scale = torch.ones(3, device=self.device)"
        + SCALED,
        ("setup", "prepare_data", "error DEV008"),
    ),
    "a checkpoint is loaded before the move": (
        FIT + "    def ...(self, given):\n        print(self.layer.weight.detach().numpy())",
        ("on_load_checkpoint", "on_save_checkpoint", "error DEV011"),
    ),
    "an iterator's batches aren't moved": (
        FIT + "    def training_step(self, ...):\n        for x in ...:\n            x.numpy()",
        ("dataloader_iter", "batch", "error DEV011"),
    ),
    "a data module moves the batches": (
        FIT + "    def training_step(self, batch):\n        return batch['ids'].numpy()\n"
        "class Data(lightning.LightningDataModule):\n"
        "    def transfer_batch_to_device(self, batch, device, index):\n"
        "        return {'x': batch['x'].to(device), 'ids': batch['ids']...}",
        ("", ".to(device)", "error DEV011"),
    ),
    "fit leaves the model on the CPU": (
        TRAINED + "trainer.fit(model)\nmodel(torch.ones(2, 3)...)",
        ("", ".to(device)", "error DEV015"),
    ),
    "and its weights can be converted": (
        TRAINED + "trainer....(model)\nmodel.state_dict()['layer.bias'].numpy()",
        ("fit", "print", "error DEV011"),
    ),
    "it can be moved again": (
        TRAINED + "trainer.test(model)\n...\nmodel(torch.ones(2, 3).to(device))",
        ("model.to(device)", "model.eval()", "error DEV015"),
    ),
    "or be asked where it is": (
        TRAINED + "trainer.fit(model)\nmodel(torch.ones(2, 3).to(...))",
        ("model.device", "device", "error DEV015"),
    ),
    "predictions are on the CPU": (
        TRAINED + "torch.cat(...).numpy()",
        ("trainer.predict(model)", "[model(torch.ones(3).to(device))]", "error DEV011"),
    ),
    "a dispatched model moves its input": (
        LINEAR + "...\nmodel(torch.ones(2, 3))",
        ("accelerate.big_modeling.cpu_offload(model)", "model.eval()", "error DEV001"),
    ),
    "so does YOLO": (
        "model = torch.hub.load(...).to(device).eval()\nmodel(torch.ones(1, 3, 8, 8))",
        ("'ultralytics/yolov5', 'yolov5s'", "'pytorch/vision', 'resnet18'", "error DEV001"),
    ),
    "an unknown class may": (
        "model = monai.networks.nets.UNet(2)\nmodel.to(device)\nmodel.eval()\n"
        "model(torch.ones(3)...)",
        (".to(device)", "", "warning DEV001"),
    ),
    "in a chain of calls too": (
        "model = monai.networks.nets.UNet(2).eval().to(device).eval()\nmodel(torch.ones(3)...)",
        (".to(device)", "", "warning DEV001"),
    ),
    "a pipeline takes what it is given": (
        "run = ...\nrun(torch.ones(16))",
        (
            "transformers.pipeline('asr', device=device)",
            "nn.Linear(16, 1).to(device)",
            "error DEV001",
        ),
    ),
    "a quantised checkpoint is placed": (
        "model = transformers.AutoModel.from_pretrained('...')\nmodel(torch.ones(1, 4).to(device))",
        ("a/small-bnb-4bit", "google/bit-50", "error DEV015"),
    ),
    "a mask of two dimensions is moved": (
        "model = transformers.LlamaModel(None).to(device)\n"
        "model(torch.ones(1, 4).to(device), attention_mask=torch.ones(...))",
        ("1, 4", "1, 1, 4, 4", "error DEV001"),
    ),
    "an image processor keeps the device": (
        LINEAR + "frames = torch.rand(2, 3)...\n"
        "model(transformers.ViTImageProcessor()(frames, return_tensors='pt')['pixel_values'])",
        (".to(device)", "", "error DEV006"),
    ),
    "a processor that is built with a device uses it": (
        LINEAR + "processor = transformers.AutoImageProcessor.from_pretrained('name'...)\n"
        "model(processor(image, return_tensors='pt')['pixel_values'])",
        (", device=device", "", "error DEV006"),
    ),
    "the YOLO class moves its inputs": (
        "import ultralytics\nmodel = (...).to(device)\nmodel(torch.rand(1, 3, 64, 64))",
        ("ultralytics.YOLO('yolo.pt')", "torchvision.models.resnet18()", "error DEV001"),
    ),
    "a summing metric takes CPU tensors": (
        "metric = torchmetrics.classification....().to(device)\n"
        "labels = torch.ones(3)\nmetric(labels, labels)",
        ("BinaryAccuracy", "BinaryConfusionMatrix", "error DEV001"),
    ),
    "but has to be moved": (
        "metric = torchmetrics.MeanMetric()...\nmetric.update(torch.ones(3).to(device))",
        (".to(device)", "", "error DEV015"),
    ),
    "a transform places graphs": (
        "steps = pyg.transforms.Compose([pyg.transforms....])\n"
        "graphs = pyg.datasets.FakeDataset(4, transform=steps)[:2]" + GRAPHS,
        ("ToDevice(device)", "Center()", "error DEV006"),
    ),
    "or images, given by position": (
        LINEAR + "steps = monai.transforms.Compose([monai.transforms.EnsureType(...)])\n"
        "for x in monai.data.DataLoader(monai.data.Dataset([], steps)):\n    model(x)",
        ("device=device", "", "error DEV006"),
    ),
    "PyG's wrapper scatters": (
        "model = ...(pyg.nn.GCNConv(3, 2)).to(device)\n"
        "for batch in pyg.loader.DataLoader([]):\n    model(batch)",
        ("pyg.nn.data_parallel.DataParallel", "nn.Sequential", "error DEV006"),
    ),
    "unseen code may move what it is given": (
        "class Probe:\n    def outputs(self, inputs: torch.Tensor):\n        return ...\n"
        "    def error(self, loader: torch.utils.data.DataLoader):\n        for batch in loader:\n"
        "            torch.sub(batch['y'].to(device), self.outputs(batch['x']))",
        ("self.engine.outputs(inputs)", "inputs.relu()", "error DEV006"),
    ),
    "sparse matrices have `dot` too": (
        "import numpy, scipy\nclass Spread(nn.Module):\n    def scaled(self, links):\n"
        "        return (...).dot(links), numpy.array(links.sum(axis=1))\n"
        "    def forward(self, x, links):\n        return self.scaled(links * 2)",
        ("scipy.sparse.eye(3)", "self.weight", "error DEV011"),
    ),
    "a layer through its submodule": (
        "layer = pyg.nn.conv.gcn_conv.GCNConv(3, 4)...\nlayer(torch.rand(5, 3, device=device))",
        (".to(device)", "", "error DEV015"),
    ),
    "a chain of transforms has no device": (
        "steps = nn.Sequential(torchvision.transforms.Resize(8), nn.ReLU(), ...)\n"
        "steps.to(device)(torch.rand(1, 3, 16, 16))",
        ("nn.Flatten()", "nn.Linear(8, 2)", "error DEV001"),
    ),
    "scikit-learn builds no module": (
        "import sklearn.ensemble, segmentation_zoo\ndef run(kind, x):\n    model = ...()\n"
        "    if kind == 'nn':\n        model.eval()\n        return model(x.to(device))",
        ("sklearn.ensemble.RandomForestClassifier", "segmentation_zoo.Unet", "warning DEV015"),
    ),
    "a transform through its submodule": (
        LINEAR + "model(torchvision.transforms.transforms.ToTensor()(image)...)",
        (".to(device)", "", "error DEV001"),
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_library(name):
    program, (right, wrong, expected) = PROGRAMS[name]

    def findings(text):
        source = HEAD + re.sub(r"\.{3}(?!\.)", text, program)
        return [f"{each.severity} {each.code}" for each in check_source(source)]

    assert findings(right) == []
    assert findings(wrong) == [expected]
