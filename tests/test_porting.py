"""What porting reports and writes. `executed/test_ports.py` runs the same programs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cases
import ports
import pytest
from support import BUG, FIXED, cli, findings, notebook, write

from devlint import check_source, fix_source
from devlint.project import loading
from devlint.source import disk

ALL = {"select": ["ALL"]}


def codes():
    return {each["code"] for each in findings("--no-cache", *ports.SELECTION)}


def ported(source):
    return fix_source(source, unsafe_fixes=True, **ALL)


@pytest.mark.parametrize("idiom", ports.IDIOMS, ids=cases.name_of)
def test_idiom_is_ported_as_recorded(idiom, project):
    write(idiom.before)
    assert codes() == idiom.codes
    ports.port("--apply")
    assert ports.python_files(project) == idiom.after
    left = findings("--no-cache", *ports.SELECTION)
    assert {(each["code"], each["fix"]) for each in left} == {(code, None) for code in idiom.left}


@pytest.fixture
def cuda_project(project):
    shutil.copytree(ports.PROJECT / "before", project, dirs_exist_ok=True)
    return project


def test_project_is_ported_as_recorded(cuda_project):
    assert ports.port("--apply").returncode == 0
    files = ports.python_files(cuda_project)
    assert files == ports.python_files(ports.PROJECT / "after")
    assert sum(text.count("mps.is_available()") for text in files.values()) == 1
    assert findings("--select", "ALL") == []
    unused = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", "."]
    assert subprocess.run(unused, check=False).returncode == 0


def test_preview_is_what_gets_written(cuda_project):
    before = ports.python_files(cuda_project)
    diff = ports.port().stdout
    assert ports.python_files(cuda_project) == before
    subprocess.run(["git", "apply", "-p0"], input=diff, text=True, check=True)
    assert ports.python_files(cuda_project) == ports.python_files(ports.PROJECT / "after")


def test_safe_fixes_add_no_device(cuda_project):
    write({"plain.py": BUG.replace("ones(4)", "ones(4).cuda()")})
    cli("fix", "--apply", "--select", "ALL")
    files = ports.python_files(cuda_project)
    assert files["plain.py"] == FIXED
    assert not any("mps" in text for text in files.values())


def test_port_in_parts_shares_one_device(cuda_project):
    before = ports.python_files(cuda_project)
    ports.port("--apply", "train.py")
    after = ports.python_files(cuda_project)
    assert {name for name in after if after[name] != before.get(name)} == {
        "train.py",
        "device_utils.py",
    }
    ports.port("--apply")
    assert ports.python_files(cuda_project) == ports.python_files(ports.PROJECT / "after")


def test_interrupted_port_says_so_and_can_be_finished(cuda_project, monkeypatch):
    def interrupting(path, *rest, **options):
        if path.endswith("train.py"):
            raise KeyboardInterrupt
        real(path, *rest, **options)

    real = disk.write_atomically
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write_atomically", interrupting)
        done = ports.port("--apply")
    assert done.returncode == 130
    assert "interrupted after changing 4 files; run the same command to finish" in done.stderr
    ports.port("--apply")
    assert ports.python_files(cuda_project) == ports.python_files(ports.PROJECT / "after")


def test_link_in_the_modules_place_is_not_written_through(cuda_project, tmp_path):
    Path("device_utils.py").symlink_to(tmp_path / "elsewhere.py")
    ports.port("--apply")
    assert not (tmp_path / "elsewhere.py").exists()
    assert "from devices import get_device" in Path("train.py").read_text()


def test_file_is_not_ported_if_the_module_cannot_be_created(cuda_project, monkeypatch):
    def refuse(path, data):
        raise PermissionError(0, "Permission denied")

    monkeypatch.setattr(disk, "create", refuse)
    done = ports.port("--apply")
    assert (done.returncode, "Cannot write" in done.stdout) == (1, True)
    assert not any("device_utils" in text for text in ports.python_files(cuda_project).values())


def test_fixes_that_check_offers_need_no_new_file(cuda_project):
    edits = (
        edit for each in findings(*ports.SELECTION) if each["fix"] for edit in each["fix"]["edits"]
    )
    added = "".join(each["content"] for each in edits)
    assert "mps.is_available()" in added
    assert "device_utils" not in added


def test_folders_without_a_project_marker_share_one_device(tmp_path):
    site = "import torch\ndef ones():\n    return torch.ones(2).cuda()\n"
    script = "from common import a, b\nprint(a.ones() + b.ones())\n"
    folder = tmp_path / "unmarked"
    write({folder / "common/a.py": site, folder / "common/b.py": site, folder / "run.py": script})
    ports.port("--apply", folder)
    files = ports.python_files(folder)
    assert [name for name in files if "mps" in files[name]] == ["device_utils.py"]
    assert "from device_utils import get_device" in files["common/a.py"]


def test_installed_package_holds_the_module():
    site = "import torch\ndef ones():\n    return torch.ones(2).cuda()\n"
    script = "import torch\nfrom nets.a import ones\nprint(ones() + torch.ones(2).cuda())\n"
    write(
        {"setup.py": "", "src/nets/__init__.py": "", "src/nets/a.py": site, "tools/run.py": script}
    )
    ports.port("--apply")
    assert Path("src/nets/device_utils.py").exists()
    assert "from nets.device_utils import get_device" in Path("tools/run.py").read_text()


SITE = "import torch\ndef ones():\n    return torch.ones(2).cuda()\n"
USE = "import torch\nprint((ones() + torch.ones(2).cuda()).tolist())\n"
EXTEND = "import sys\nsys.path.append({!r})\n".format
LAYOUTS = {
    "package on the path": (
        {"utils/__init__.py": "", "utils/data.py": SITE},
        {"train.py": EXTEND("utils") + "from data import ones\n" + USE},
        [(".", "train.py")],
    ),
    "src with a script above": (
        {"src/proj/__init__.py": "from .data import ones\n", "src/proj/data.py": SITE},
        {
            "src/proj/train.py": "from . import ones\n" + USE,
            "run.py": EXTEND("src") + "from proj import ones\n" + USE,
        },
        [("src", "-m", "proj.train"), (".", "run.py")],
    ),
    "folder named like a standard module": (
        {"code/models/__init__.py": "", "code/models/data.py": SITE},
        {
            "code/train.py": "from models.data import ones\n" + USE,
            "demo.py": EXTEND("code") + "from models.data import ones\n" + USE,
        },
        [("code", "train.py"), (".", "demo.py")],
    ),
    "helper under two names": (
        {"common/data.py": SITE},
        {
            "one/train.py": EXTEND("..") + "from common.data import ones\n" + USE,
            "two/train.py": EXTEND("../common") + "from data import ones\n" + USE,
        },
        [("one", "train.py"), ("two", "train.py")],
    ),
    "module of the same name on the path": (
        {"lib/device_utils.py": "def describe():\n    pass\n", "data.py": SITE},
        {
            "train.py": EXTEND("lib")
            + "from device_utils import describe\nfrom data import ones\ndescribe()\n"
            + USE
        },
        [(".", "train.py")],
    ),
}
# Enough of torch for the imports to be what is tested.
STAND_IN = "import sys\nfrom unittest.mock import MagicMock\nsys.modules['torch'] = MagicMock()\n"


@pytest.mark.parametrize("name", LAYOUTS)
def test_scripts_start_as_they_did(name, tmp_path):
    helpers, scripts, starts = LAYOUTS[name]
    write(helpers | scripts | {tmp_path / "site/sitecustomize.py": STAND_IN})
    ports.port("--apply")
    assert codes() == set()
    for folder, *arguments in starts:
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True)


def test_script_for_nccl_gets_the_projects_device_only():
    site = "import torch\ndef ones():\n    return torch.ones(2).cuda()\n"
    script = (
        f"{site}assert torch.cuda.is_available()\ntorch.distributed.init_process_group('nccl')\n"
    )
    write({"spread.py": script})
    assert ports.port().stdout == ""
    write({"a.py": f"{site}print(ones())\n", "b.py": f"{site}print(ones())\n"})
    ports.port("--apply")
    ported = script.replace("2).cuda()", "2, device=get_device())")
    assert (
        Path("spread.py").read_text().replace("from device_utils import get_device\n", "") == ported
    )
    assert "distributed.is_initialized()" in Path("device_utils.py").read_text()


def test_scripts_that_stand_alone_share_a_device_by_folder():
    script = "import torch\nprint(torch.ones(2).cuda())\n"
    write(dict.fromkeys(["a.py", "b.py", "tools/c.py", "tools/d.py", "demo/e.py"], script))
    ports.port("--apply")
    assert "from device_utils import get_device" in Path("a.py").read_text()
    assert "from devices import get_device" in Path("tools/c.py").read_text()
    assert Path("tools/devices.py").exists()
    assert ports.CHOICE in Path("demo/e.py").read_text()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('torch.distributed.init_process_group("nccl")', "gloo"),
        ("stream = torch.cuda.Stream()", "streams"),
        ("def score(x, device):\n    return x.to(device)\nscore(y, device=0)", "pass a device"),
        ("def f():\n    return torch.cuda.is_current_stream_capturing()", "device.type"),
        ("import apex\napex.amp.initialize(model)", "plain PyTorch"),
        ("from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('a', [])", "plain"),
        ("torch.nn.parallel.DistributedDataParallel(model, device_ids=[0])", "device_ids=None"),
        ("def name():\n    return torch.cuda.get_device_name(0)", "device.type"),
        ("is_half = isinstance(x, torch.cuda.HalfTensor)", "dtype"),
    ],
)
def test_what_has_no_neutral_form_gets_advice(code, words):
    (found,) = check_source(f"import torch\n{code}\n", **ALL)
    assert (found.code, found.fix) == ("DEV101", None)
    assert words in found.advice


@pytest.mark.parametrize(
    "code",
    [
        "torch.cuda.manual_seed_all(0)",
        "count = torch.cuda.device_count()",
        "torch.cuda.empty_cache()",
        "if torch.cuda.is_available():\n    torch.cuda.set_device(device)",
        'if name == "cuda" and not torch.cuda.is_available():\n    raise SystemExit',
        "if torch.cuda.is_available():\n    print(torch.cuda.get_device_name(0))",
        'if x.device.type == "cuda":\n    torch.cuda.synchronize()',
        'backend = "nccl" if torch.cuda.is_available() else "gloo"',
        'is_gpu = x.device == torch.device("cuda")',
        'if torch.backends.mps.is_available():\n    x = x.to("mps")',
        "try:\n    x = x.cuda()\nexcept AssertionError:\n    x = x.cpu()",
        "try:\n    x = f().cuda()\nexcept Exception:\n    x = f()",
        "try:\n    f().cuda()\nexcept RuntimeError:\n    is_there = False",
        "if torch.cuda.device_count() > 1:\n    size = 8 // torch.cuda.device_count()",
        "try:\n    torch.tensor(0, device=f'cuda:{n}')\nexcept RuntimeError:\n    busy.append(n)",
        "class Model:\n    def to(self, device):\n        self.part.cuda(device)",
        'import xgboost\nxgboost.XGBRanker(device="cuda")',
        "loader = DataLoader(rows, pin_memory=torch.cuda.is_available())",
    ],
)
def test_what_shuts_nothing_out_is_silent(code):
    assert check_source(f"import torch\n{code}\n", **ALL) == []


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("def _apply(self, fn):\n        self.mask = self.mask.cuda()", "DEV002"),
        ("def f(self, device):\n        if device >= 0:\n            x.cuda(device)", "DEV101"),
        ("def cuda(self):\n        self.mask = self.mask.cuda()", None),
        ("def f(self, x):\n        return y.to('cuda' if x is None else x.device)", "DEV002"),
        ("def f(self, args):\n        device = args.device if args.device else 'cuda'", "DEV101"),
        ("def f(self):\n        if y.cuda().any():  # noqa\n            x.cuda()", "DEV002"),
    ],
)
def test_what_counts_as_a_guard(body, code):
    found = check_source(f"import torch\nclass Model(torch.nn.Module):\n    {body}\n", **ALL)
    assert [each.code for each in found] == [code] * bool(code)


def test_only_what_runs_after_set_device_is_exempt():
    source = """import torch
def join(rank):
    torch.cuda.set_device(rank)
def build():
    return torch.ones(1).cuda()
def work(rank):
    early = torch.ones(1).cuda()
    join(rank)
    return early, build(), torch.ones(1).cuda()
def other():
    return torch.ones(1).cuda()
"""
    found = [(each.location.row, each.code) for each in check_source(source, **ALL)]
    assert found == [(3, "DEV101"), (5, "DEV101"), (7, "DEV002"), (9, "DEV101"), (11, "DEV002")]
    assert [each.location.row for each in check_source(source)] == [7, 11]


@pytest.mark.parametrize(("other", "code"), [("", "DEV101"), ("Trainer(0)", "DEV002")])
def test_constructor_is_exempt_if_it_always_runs_after_set_device(other, code):
    source = f"""import torch
class Trainer:
    def __init__(self, rank):
        self.total = torch.ones(1).cuda(rank)
def work(rank):
    torch.cuda.set_device(rank)
    return Trainer(rank)
{other}
"""
    assert [each.code for each in check_source(source, **ALL)] == [code, "DEV101"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('x.to("mps")', "x.to(device)"),
        ("x.xpu()", 'x.to("xpu" if torch.xpu.is_available() else '),
        ('torch.load("w", map_location=lambda s, _: s.cuda())', "map_location=device)"),
        ('torch.load("w", map_location=lambda s, _: s.cuda(rank))', "=get_device(rank))"),
        ('torch.set_default_tensor_type("torch.cuda.FloatTensor")', "set_default_device(device)"),
    ],
)
def test_other_sites(before, after):
    source = f"import torch\ndef run(x, rank):\n    return {before}\n"
    assert [each.code for each in check_source(source)] == ["DEV002"]
    assert after in ported(source)
    assert check_source(ported(source), **ALL) == []


@pytest.mark.parametrize(
    "code",
    [
        "@torch.jit.script\ndef place(x):\n    return x.cuda()",
        "def place(x, *given):\n    return x.cuda(*given)",
        "def place(x, where):\n    return x.cuda(where)",
        "def mapped(storage, _):\n    return storage.cuda()",
        'torch.set_default_tensor_type("torch.cuda.FloatTensor")\nx = torch.Tensor([1])',
    ],
)
def test_site_without_a_sound_fix_keeps_its_finding(code):
    source = f"import torch\n{code}\n"
    assert [(each.code, each.fix) for each in check_source(source)] == [("DEV002", None)]


def test_device_is_not_asked_for_before_a_fork():
    source = """import multiprocessing
import torch
def work():
    print(torch.ones(1).cuda())
multiprocessing.Process(target=work).start()
"""
    assert "torch.ones(1, device=get_device())" in ported(source)


@pytest.mark.parametrize(
    ("other", "written"),
    [("", "device=device"), ('os.environ["CUDA_VISIBLE_DEVICES"] = "1"', "device=get_device()")],
)
def test_file_with_too_many_importers_to_read_is_ported_on_its_own(other, written):
    write({f"m{n}.py": "import util\n" for n in range(loading.MAX_GROUP + 1)})
    write({"util.py": "import torch\nones = torch.ones(1).cuda()\n", "other.py": other})
    assert ports.port("--apply", "util.py").returncode == 0
    assert f"torch.ones(1, {written})" in Path("util.py").read_text()


def test_added_code_follows_the_style_of_the_file():
    source = (
        "#!/usr/bin/env python\r\nimport torch as th\r\ndef f(x):\r\n\treturn x.cuda(), 'a'\r\n"
    )
    choice = ports.CHOICE.replace('"', "'").replace("torch", "th")
    added = f"th\r\n\r\ndevice = th.device(\r\n\t{choice}\r\n)\r\n\r\n"
    assert ported(source) == source.replace("th\r\n", added).replace("cuda(),", "to(device),")


def test_notebook_is_ported_within_its_cells():
    cells = (
        "import torch",
        "gpu = torch.cuda.is_available()",
        "x = torch.rand(1)\nif gpu:\n    x = x.cuda()",
    )
    write({"a.ipynb": json.dumps(notebook(*cells))})
    assert ports.port("--apply").returncode == 0
    found = ["".join(cell["source"]) for cell in json.loads(Path("a.ipynb").read_text())["cells"]]
    choice = f"import torch\n\ndevice = torch.device(\n    {ports.CHOICE}\n)"
    assert found[1:] == [choice, "", "x = torch.rand(1)\nx = x.to(device)"]


def test_device_comes_after_a_magic_that_sets_the_visible_ones():
    cells = ("import torch", "%env CUDA_VISIBLE_DEVICES=1", "x = torch.rand(1).cuda()")
    write({"a.ipynb": json.dumps(notebook(*cells))})
    assert ports.port("--apply").returncode == 0
    found = ["".join(cell["source"]) for cell in json.loads(Path("a.ipynb").read_text())["cells"]]
    assert found[1:3] == [cells[0], f"{cells[1]}\n\ndevice = torch.device(\n    {ports.CHOICE}\n)"]


def test_suppressed_site_stays_with_its_guard():
    kept = "if torch.cuda.is_available():\n    a = a.cuda()  # devlint: ignore[DEV101]\n"
    result = ported(f"import torch\n{kept}    b = b.cuda()\n")
    assert f"{kept}    b = b.to(device)\n" in result


def test_baseline_entry_for_dev002_hides_the_site_once_it_is_guarded():
    write({"a.py": "import torch\ndef f(x):\n    return x.cuda()\n"})
    cli("check", "--write-baseline", "known.json")
    write({"a.py": "import torch\ndef f(x):\n    if args.cuda:\n        return x.cuda()\n"})
    assert [each["code"] for each in findings("--select", "ALL")] == ["DEV101"]
    assert findings("--select", "ALL", "--baseline", "known.json") == []


@pytest.mark.parametrize("call", ["x.cuda(async=True)", "x.cuda(0,\n    async = pinned)"])
def test_async_argument_is_named_with_its_cure(call):
    (found,) = check_source(f"import torch\ny = 'é', {call}\n")
    assert found.code == "DEV000"
    assert "`async`" in found.message
    assert "non_blocking=True" in found.message


def test_device_comes_before_a_site_that_shares_a_line_with_an_import():
    result = ported("import torch\nimport os; y = torch.ones(1).cuda()\n")
    assert result.endswith(f"{ports.CHOICE}\n)\n\nimport os; y = torch.ones(1, device=device)\n")
