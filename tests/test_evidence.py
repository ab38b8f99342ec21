"""Code elsewhere in a file that makes a suspect line right, where the file can't be executed.

These need a missing library, or state that the pretend GPU doesn't model or restore. The ones that
can be executed are in `fixtures/snippets/evidence.txt`.
"""

import pytest
from support import BUG, findings, reported, write

from devlint import check_source

DEFAULTS = [
    'torch.set_default_device("cuda")',
    "torch.set_default_device(args.device)",
    "torch.set_default_tensor_type(torch.cuda.FloatTensor)",
    'torch.set_default_tensor_type("torch.cuda.FloatTensor")',
]
CPU_DEFAULTS = [
    'torch.set_default_device("cpu")',
    "torch.set_default_device(None)",
    "torch.set_default_tensor_type(torch.DoubleTensor)",
    'torch.set_default_tensor_type("torch.DoubleTensor")',
    "torch.set_default_dtype(torch.float64)",
]
USES = {
    "DEV001": "return x.to(args.device) + torch.ones(4)",
    "DEV006": "return [row + x.to(args.device) for row in DataLoader(range(4))]",
    "DEV015": "return nn.Linear(4, 4)(x.to(args.device))",
}


def codes(source):
    return [each.code for each in check_source(source)]


def configured(setting, use):
    return f"""\
import torch
from torch import nn
from torch.utils.data import DataLoader

def configure(args):
    {setting}

def step(x: torch.Tensor, args):
    {use}

def main(x, args):
    configure(args)
    return step(x, args)
"""


@pytest.mark.parametrize("code", USES)
@pytest.mark.parametrize("setting", DEFAULTS)
def test_default_device_places_what_is_created(setting, code):
    assert codes(configured("pass", USES[code])) == [code]
    assert codes(configured(setting, USES[code])) == ["DEV002"] * ("cuda" in setting)


@pytest.mark.parametrize("setting", CPU_DEFAULTS)
def test_default_that_stays_on_the_cpu_excuses_nothing(setting):
    assert codes(configured(setting, USES["DEV001"])) == ["DEV001"]


def test_default_device_does_not_place_an_array():
    use = "return x.to(args.device) + torch.from_numpy(args.offsets)"
    assert codes(configured(DEFAULTS[1], use)) == ["DEV001"]


def test_choosing_the_current_gpu_makes_cuda_calls_deliberate():
    use = "return x.cuda()"
    assert codes(configured("pass", use)) == ["DEV002"]
    assert codes(configured("torch.cuda.set_device(args.local_rank)", use)) == []


def test_choosing_the_current_gpu_does_not_excuse_a_model():
    source = """\
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x + torch.ones(4).cuda()

def configure(rank):
    torch.cuda.set_device(rank)
"""
    assert codes(source) == ["DEV002"]


@pytest.mark.parametrize(
    ("imports", "placed"),
    [
        ("from accelerate import Accelerator", "Accelerator().prepare(batches)"),
        (
            "import torch_xla.distributed.parallel_loader as pl",
            "pl.MpDeviceLoader(batches, device)",
        ),
        ("from timm.data.loader import PrefetchLoader", "PrefetchLoader(batches, device=device)"),
    ],
    ids=["accelerate", "xla", "timm"],
)
def test_loader_that_a_library_places(imports, placed):
    source = """\
from torch import nn
from torch.utils.data import DataLoader
{}

def train(model, train_loader, device):
    model.to(device)
    return [model(inputs) for inputs, _ in train_loader]

def main(rows, device):
    batches = DataLoader(rows)
    return train(nn.Linear(4, 2), {}, device)
"""
    assert codes(source.format("", "batches")) == ["DEV006"]
    assert codes(source.format(imports, placed)) == []


@pytest.mark.parametrize("holder", ["scaler", "train_loader", "sampler"])
def test_state_without_weights_needs_no_map_location(holder):
    source = """\
import torch

def resume({0}, path):
    {0}.load_state_dict(torch.load(path))
"""
    assert codes(source.format("model")) == ["DEV014"]
    assert codes(source.format(holder)) == []


@pytest.mark.parametrize("path", ['"weights.pt"', "args.ckpt", 'folder / "model.bin"'])
def test_path_of_weights_needs_a_map_location(path):
    source = """\
import torch

def read(args, folder):
    return torch.load({})
"""
    assert codes(source.format(path)) == ["DEV014"]
    assert codes(source.format('"vocabulary.pt"')) == []


def test_adapter_weights_need_a_map_location():
    source = """\
import torch
from peft import set_peft_model_state_dict

def restore(model, path):
    set_peft_model_state_dict(model, torch.load(path))
"""
    assert [(d.code, d.fix.applicability) for d in check_source(source)] == [("DEV014", "unsafe")]


def test_weights_that_a_helper_copies_need_a_map_location():
    source = """\
import torch

def state_of(holder):
    if isinstance(holder, torch.nn.DataParallel):
        holder = holder.module
    return holder.state_dict() if hasattr(holder, "state_dict") else holder

def copy_into(model, source, rename):
    merged = {}
    for key, value in state_of(source).items():
        merged[key] = value
        merged[key] = rename(value)[1] if rename else value
    model.load_state_dict(merged)

def restore(model, path):
    copy_into(model, torch.load(path), None)
"""
    assert codes(source) == ["DEV014"]
    assert codes(source.replace("model.load_state_dict", "print")) == []


@pytest.mark.parametrize(
    ("path", "body", "severity"),
    [
        ("pkg/layers/ops.py", "", "error"),
        ("pkg/datasets/ops.py", "", "warning"),
        ("pkg/data_utils.py", "", "warning"),
        ("pkg/datasets/ops.py", "print(x.device)", "error"),
    ],
)
def test_path_for_data_lowers_a_finding_unless_the_code_asks_for_a_device(path, body, severity):
    code = f"import torch\ndef shift(x: torch.Tensor):\n    {body}\n    return x + torch.ones(4)\n"
    write({path: code})
    assert [(each["code"], each["severity"]) for each in findings()] == [("DEV001", severity)]


def test_many_cpu_tensors_that_meet_each_other_are_all_fixed():
    names = [f"part{number}" for number in range(16)]
    births = "".join(f"    {name} = torch.ones(4)\n" for name in names)
    joined = f"    return x * torch.stack([{', '.join(names)}])\n"
    found = check_source(f"import torch\ndef spread(x: torch.Tensor):\n{births}{joined}")
    assert [each.fix.applicability for each in found] == ["safe"] * len(names)


@pytest.mark.parametrize(
    ("script", "imports", "is_reported"),
    [
        ("train.py", "from net.rays import cast", False),
        ("train.py", "from net import model", False),
        ("train.py", "import json", True),
        ("examples/train.py", "from net.rays import cast", True),
    ],
)
def test_default_device_of_the_script_that_imports_a_file(script, imports, is_reported):
    setting = 'if __name__ == "__main__":\n    torch.set_default_device("cuda")\n'
    write(
        {
            "net/__init__.py": "",
            "net/model.py": "from .rays import cast\n",
            "net/rays.py": "import torch\ndef cast(x):\n    return x.abs() + torch.eye(4)\n",
            script: f"import torch\n{imports}\n{setting}",
        }
    )
    assert reported("--select", "DEV001") == ["net/rays.py:3 DEV001"] * is_reported


@pytest.mark.parametrize(("base", "expected"), [("object", ["DEV008"]), ("Transform", [])])
def test_unseen_base_may_move_the_attributes(base, expected):
    source = f"""\
import torch
from toolkit import Transform

class Shift({base}):
    def __init__(self):
        self.mean = torch.ones(4)

    def __call__(self, x: torch.Tensor):
        return x - self.mean
"""
    assert codes(source) == expected


@pytest.mark.parametrize(("setup", "expected"), [("pass", ["DEV006"]), ("L.Fabric().launch()", [])])
def test_loader_argument_may_come_from_fabric(setup, expected):
    source = f"""\
import lightning as L
import torch

def main():
    {setup}

def validate(val_loader, device):
    weights = torch.ones(4).to(device)
    return [torch.dot(batch, weights) for batch in val_loader]
"""
    assert codes(source) == expected


@pytest.mark.parametrize(("kind", "expected"), [("torch.float32", ["DEV015"]), ("kind", [])])
def test_tensor_type_may_move_a_model(kind, expected):
    source = f"""\
import torch

def main(x, kind, device):
    model = torch.nn.Linear(4, 4)
    model.type({kind})
    return model(x.to(device))
"""
    assert codes(source) == expected


@pytest.mark.parametrize(("item", "expected"), [("row", 1), ("row.to(self.device)", 0)])
def test_dataset_of_the_project_may_place_its_items(item, expected):
    write(
        {
            "rows.py": f"""\
                import torch
                class Rows(torch.utils.data.Dataset):
                    def __getitem__(self, index):
                        row = torch.ones(4)
                        return {item}
                def get(name):
                    return globals()[name]()
            """,
            "m.py": """\
                import torch
                from rows import get
                def run(name, device):
                    weights = torch.ones(4).to(device)
                    loader = torch.utils.data.DataLoader(get(name))
                    return [torch.dot(batch, weights) for batch in loader]
            """,
        }
    )
    assert len(reported()) == expected


def test_project_ends_at_a_root_that_is_a_package():
    helper = "import torch\ndef shift(x):\n    return x.abs() + torch.ones(4)\n"
    stranger = "import torch\nfrom app.util import shift\nshift(torch.ones(4))\n"
    write({"app/__init__.py": "", "app/util.py": helper, "other/m.py": stranger})
    assert reported("app") == []
    write({"app/pyproject.toml": ""})
    assert len(reported("app")) == 1


def test_lengths_are_blamed_and_not_the_rows_that_they_sort():
    write(
        {
            "packing.py": """\
                from torch.nn.utils.rnn import pack_padded_sequence
                def pack(rows, lengths):
                    return pack_padded_sequence(rows, lengths)
            """,
            "m.py": """\
                import torch
                from packing import pack
                class Model(torch.nn.Module):
                    def forward(self, x):
                        lengths = x.ne(0).sum(dim=1)
                        return pack(x.float(), lengths)
            """,
        }
    )
    (found,) = findings()
    assert found["message"].startswith("`lengths`")


def test_tensor_type_that_refuses_a_gpu_tensor_gets_no_fix():
    (found,) = check_source(BUG.replace("torch.ones(4)", "torch.BoolTensor(x == 0)"))
    assert (found.code, found.fix) == ("DEV001", None)


@pytest.mark.parametrize(("imports", "expected"), [("torch", ["DEV011"]), ("pytest, torch", [])])
def test_conversion_in_a_test_that_moves_nothing(imports, expected):
    body = "def test_forces(model, batch):\n    return model(batch).detach().numpy()\n"
    assert codes(f"import {imports}\n{body}") == expected


@pytest.mark.parametrize(("other", "expected"), [("focal", ["DEV001"]), ("centres", [])])
def test_value_that_is_computed_from_the_cpu_argument_is_not_its_other_side(other, expected):
    source = f"""\
import torch

def rays(poses, focal, scaled):
    centres = poses.abs()
    if scaled:
        centres = centres * focal
    return torch.cat([{other}, poses])

def main(device):
    return rays(torch.ones(4), torch.ones(4, device=device), False)
"""
    assert codes(source) == expected


@pytest.mark.parametrize(("test", "expected"), [("", 1), ("if n is None: ", 0)])
def test_special_case_of_another_file_is_not_warned_of(test, expected):
    helper = f"import torch\ndef hessian(n):\n    {test}return torch.zeros(4, 4)\n    return n\n"
    user = "from util import hessian\n" + BUG.replace("x + torch.ones(4)", "hessian(self.size)")
    write({"util.py": helper, "m.py": user})
    assert len(reported()) == expected


def test_closures_that_hold_closures_are_bounded():
    wrap = "def wrap(a, b):\n    def both(x):\n        return a(x) + b(x)\n    return both\n"
    chain = "    f = wrap(f, f)\n" * 40  # Unfolded, it has 2**40 leaves.
    use = f"def run(f, x):\n{chain}    return f(x)\n"
    assert codes(wrap + use + BUG) == ["DEV001"]


@pytest.mark.parametrize(("holder", "expected"), [("self.log", "error"), ("self.model", "warning")])
def test_trainer_may_give_a_device_to_models_that_it_never_imports(holder, expected):
    engine = f"class Engine:\n    def place(self, device):\n        {holder}.device = device\n"
    write({"engine.py": engine, "m.py": BUG.replace("torch.ones(4)", "x.to(self.device)")})
    assert [each["severity"] for each in findings()] == [expected]


@pytest.mark.parametrize(("base", "expected"), [("object", 1), ("torch.jit.ScriptModule", 0)])
def test_script_module_registers_its_parameters(base, expected):
    source = f"""\
import torch

class Cell({base}):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.ones(4))

    def forward(self, x: torch.Tensor):
        return x + self.bias
"""
    assert len(codes(source)) == expected


@pytest.mark.parametrize(("imports", "expected"), [("torch", "error"), ("torch, keras", "warning")])
def test_model_may_belong_to_either_of_two_frameworks(imports, expected):
    source = f"""\
import {imports}

class Scorer:
    def use_torch(self, model, device):
        self.model = model.to(device)

    def use_keras(self, path):
        self.model = keras.models.load_model(path)

    def score(self, rows):
        return self.model(rows).numpy()
"""
    assert [each.severity for each in check_source(source)] == [expected]


@pytest.mark.parametrize(("kind", "expected"), [("torch", 1), ("torch.cuda", 0)])
def test_tensor_type_that_a_guard_has_found(kind, expected):
    source = f"""\
import torch

def halve(x):
    if x.type() == "{kind}.LongTensor":
        return (x / 2).type(torch.cuda.LongTensor)
"""
    assert len(codes(source)) == expected


@pytest.mark.parametrize(("index", "count"), [("0", 1), ("device=0", 1), ("device=rank", 0)])
def test_only_a_computed_index_selects_a_process_gpu(index, count):
    source = (
        f"import torch\ndef main(rank, x):\n    torch.cuda.set_device({index})\n    x.cuda()[0]"
    )
    write({"m.py": source})
    assert reported() == ["m.py:4 DEV002"] * count
