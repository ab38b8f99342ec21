"""Call the libraries' own code at errors that devlint reports, on the CPU and the pretend GPU.

An error counts if the call works on the CPU, and raises on the GPU at a line of the trace.
Unlike the other benchmarks, this one runs the downloaded code. It needs what `make test` installs.
"""

import pkgutil
import sys
import traceback
from pathlib import Path

import torch
from linter import check, codes_by_row
from wheels import unpacked_all

FOLDERS = unpacked_all(["pyro-ppl==1.9.2", "torchmetrics==1.9.0"])
sys.path[:0] = map(str, [*FOLDERS, Path(__file__).parents[1] / "tests" / "executed"])

# Each gets the library's object, and `r`, which makes random tensors on the device.
CALLS = {
    "pyro.ops.linalg:eig_3d": lambda f, r: f(r(3, 3)),
    "pyro.ops.stats:fit_generalized_pareto": lambda f, r: f(r(20)),
    "pyro.contrib.util:rdiag": lambda f, r: f(r(3)),
    "pyro.contrib.util:rtril": lambda f, r: f(r(3, 3)),
    "pyro.contrib.oed.glmm.glmm:analytic_posterior_cov": lambda f, r: f(r(2, 2), r(3, 2), 1.0),
    "pyro.contrib.epidemiology.util:compute_bin_probs": lambda f, r: f(r(2), 16),
    "pyro.contrib.epidemiology.util:quantize_enumerate": lambda f, r: f(r(2), 0, 9),
    "pyro.distributions.one_one_matching:OneOneMatchingConstraint": lambda f, r: f(3).check(
        r(3).argsort()
    ),
    "pyro.distributions.transforms:SimplexToOrderedTransform": lambda f, r: f()(r(3).softmax(0)),
    "pyro.distributions.transforms:Sylvester": lambda f, r: f(3, 2).to(r(1).device)(r(3)),
    "pyro.distributions.coalescent:_make_phylogeny": lambda f, r: f(r(3) + 1, r(2)),
    "torchmetrics.functional.classification:demographic_parity": lambda f, r: f(
        r(4), r(4).argsort() % 2
    ),
}


def main():
    from pretend_gpu import pretend_gpu

    traced = codes_by_row(each for each in check(*FOLDERS) if each["severity"] == "error")
    reproduced = 0
    for name, call in CALLS.items():
        target = pkgutil.resolve_name(name)
        call(target, torch.rand)
        verdict = "does not raise"
        try:
            with pretend_gpu():
                call(target, lambda *shape: torch.rand(*shape, device="cuda"))
        except RuntimeError as error:
            frames = traceback.extract_tb(error.__traceback__)
            hits = [f for f in frames if traced[Path(f.filename).resolve(), f.lineno]]
            reproduced += bool(hits)
            verdict = f"raises at line {hits[-1].lineno}" if hits else f"raises elsewhere: {error}"
        print(f"{name}: {verdict}")
    print(f"reproduced {reproduced} of {len(CALLS)}")


if __name__ == "__main__":
    main()
