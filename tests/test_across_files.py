"""Analysis down imports."""

import pytest
from support import cli, findings, reported, write

HELPER = "import torch\n\ndef ramp(n):\n    return torch.arange(n)\n"


def model(imports, value="ramp(4)", base="nn.Module"):
    body = f"class Model({base}):\n    def forward(self, x):\n        return x * {value}\n"
    return f"from torch import nn\n{imports}\n{body}"


LAYOUTS = {
    "sibling script": {"util.py": HELPER, "m.py": model("from util import ramp")},
    "module alias": {"util.py": HELPER, "m.py": model("import util as u", "u.ramp(4)")},
    "star import": {"util.py": HELPER, "m.py": model("from util import *")},
    "relative": {
        "p/__init__.py": "",
        "p/util.py": HELPER,
        "p/sub/__init__.py": "",
        "p/sub/m.py": model("from ..util import ramp"),
    },
    "re-export": {
        "p/__init__.py": "from .util import ramp as steps",
        "p/util.py": HELPER,
        "m.py": model("from p import steps", "steps(4)"),
    },
    "src layout": {
        "src/p/__init__.py": "",
        "src/p/util.py": HELPER,
        "scripts/m.py": model("from p.util import ramp"),
    },
    "import cycle": {"util.py": "from m import *\n" + HELPER, "m.py": model("from util import *")},
    "recursion": {
        "util.py": HELPER.replace("    return", "    if n > 4: ramp(n - 1)\n    return"),
        "m.py": model("from util import ramp"),
    },
    "global": {
        "util.py": "import torch\nRAMP = torch.arange(4)",
        "m.py": model("from util import RAMP", "RAMP"),
    },
    "default device": {
        "util.py": HELPER.replace("(n):", "(n, device='cpu'):").replace(
            "(n)", "(n, device=device)"
        ),
        "m.py": model("from util import ramp"),
    },
    "base class": {
        "util.py": "import torch\nclass Base(torch.nn.Module):\n"
        "    def ramp(self): return torch.arange(4)",
        "m.py": model("from util import Base", "self.ramp()", "Base"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reported_and_fixed_in_the_importing_file(project, layout):
    files = LAYOUTS[layout]
    write(files)
    importer = list(files)[-1]
    assert reported() == [f"{importer}:5 DEV001"]
    assert findings(importer, "--no-cache") == findings()
    if layout != "default device":
        assert findings()[0]["related"][0]["filename"].endswith("util.py")

    assert cli("fix", "--apply", "--unsafe-fixes").returncode == 0
    changed = [name for name, text in files.items() if (project / name).read_text() != text]
    assert changed == [importer]
    assert "x.device" in (project / importer).read_text()


def test_cuda_default_that_a_caller_leaves_out(project):
    helper = "import torch\ndef ramp(n, device='cuda'):\n    return torch.arange(n, device=device)"
    write({"util.py": helper, "m.py": model("from util import ramp")})
    assert reported() == ["m.py:5 DEV002"]


def test_loader_built_elsewhere(project):
    data = "from torch.utils.data import DataLoader\ndef loader(rows): return DataLoader(rows)"
    train = """\
        import torch
        from data import loader
        def train(rows, device):
            net = torch.nn.Linear(4, 1).to(device)
            for x in loader(rows):
                net(x)
    """
    write({"data.py": data, "train.py": train})
    assert reported() == ["train.py:5 DEV006"]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("from torch.nn import Module as Base", ["m.py:5 DEV013"]),
        ("from lightning import LightningModule as Base", []),
        ("from pytorch_lightning import LightningModule as Base", []),
        ("from transformers import PreTrainedModel as Base", []),
        ("from diffusers import ModelMixin as Base", []),
        ("from torchmetrics import Metric as Base", []),
        ("from elsewhere import Base", []),
    ],
)
def test_device_attribute_of_a_base_in_another_file(project, base, expected):
    user = model("from util import Parent", "x.to(self.device)", "Parent")
    write({"util.py": f"{base}\nclass Parent(Base): pass", "m.py": user})
    assert reported() == expected


@pytest.mark.parametrize("broken", ["def (", "x = " + "(" * 6000 + ")" * 6000, b"\xff"])
def test_unreadable_import_is_unknown(project, broken):
    write({"util.py": broken, "m.py": model("from util import ramp")})
    assert reported("m.py") == []


def test_own_module_bases(project):
    source = "import torch\nclass Block: pass\nclass Model(Block):\n"
    write({"m.py": source + "    def forward(self, x):\n        return torch.ones(4)"})
    assert reported() == []
    write({"devlint.toml": 'module-bases = ["framework.Block"]'})
    assert reported() == ["m.py:5 DEV001"]


def test_own_device_methods(project):
    write({"m.py": model("import torch", "1, self.place(torch.ones(4))")})
    assert reported() == ["m.py:5 DEV001"]
    write({"devlint.toml": 'device-methods = ["place"]'})
    assert reported() == []


def test_conversion_in_a_lambda_of_an_imported_file(project):
    padding = "".join(f"pad{n} = lambda: {n}\n" for n in range(20))  # More than it has registers.
    widen = "def widen(x): return dispatch(x, {int: lambda given: np.expand_dims(given, 1)})"
    helper = (
        f"import numpy as np\n{padding}def dispatch(x, table): return table[type(x)](x)\n{widen}"
    )
    write({"util.py": helper, "m.py": model("from util import widen", "widen(x)")})
    assert reported() == []


RUNNER = """
class Runner:
    def __init__(self, model):
        self.model = model
    def fit(self, loaders):
        for loader in loaders.values():
            self._run_loader(loader)
    def _run_loader(self, loader):
        for batch in loader:
            self._run_batch(batch)
    def _run_batch(self, batch):
        self.model(batch[0]{}).sum().backward()
"""


@pytest.mark.parametrize(("move", "count"), [("", 1), (".to(self.model.weight.device)", 0)])
def test_runner_that_hands_each_batch_to_a_step(move, count):
    script = """
        import torch
        from runner import Runner
        def main(rows, device):
            model = torch.nn.Linear(4, 2).to(device)
            Runner(model).fit({"train": torch.utils.data.DataLoader(rows)})
    """
    write({"runner.py": RUNNER.format(move), "train.py": script})
    assert [(each["code"], each["location"]["row"]) for each in findings()] == [
        ("DEV006", 9)
    ] * count


@pytest.mark.parametrize(("move", "codes"), [("", ["DEV015"]), (".to(device)", [])])
def test_model_in_an_object_that_a_script_loads(move, codes):
    library = f"""
        import torch
        class Speaker:
            def __init__(self, voice, device):
                self.voice, self.device = voice, device
            @classmethod
            def from_folder(cls, device):
                return cls(torch.nn.Linear(4, 2){move}, device)
            @classmethod
            def load(cls, device):
                return cls.from_folder(device)
            def speak(self):
                return self.voice(torch.ones(4).to(self.device))
    """
    script = (
        "from speech import Speaker\ndef main(device):\n    return Speaker.load(device).speak()"
    )
    write({"speech.py": library, "say.py": script})
    assert [each["code"] for each in findings()] == codes
