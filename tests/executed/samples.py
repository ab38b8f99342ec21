"""Arguments that work for each of torch's operations, mostly from torch's own test samples."""

from collections import defaultdict
from functools import cache
from itertools import islice
from unittest.mock import patch

import torch

# The import would otherwise forbid other tests to set `torch.backends` flags.
with patch("torch.backends.disable_global_flags"), torch.random.fork_rng():
    from torch.testing._internal.common_methods_invocations import op_db

PER_VARIANT = 8
V, M, B = torch.full((3,), 0.5), torch.eye(3), torch.ones(3, 3, 3)
INDEX, GRID = torch.arange(3), torch.zeros(3, 3, dtype=torch.long)
# For the operations and optional tensors that torch's first samples leave out.
EXTRA = {
    **{
        f"torch.conv{kind}{n}d": (*[torch.ones((3,) * (n + 2))] * 2, V)
        for kind in ("", "_transpose")
        for n in (1, 2, 3)
    },
    **{f"torch.{kind}_cell": (M, M, M, M, V, V) for kind in ("rnn_relu", "rnn_tanh")},
    **{f"torch.{name}": (M, M) for name in ("dsmm", "spmm", "cosine_similarity", "kl_div")},
    **{f"torch.{name}_loss": (M, M, V) for name in ("cosine_embedding", "margin_ranking")},
    **{
        f"torch.{name}_norm": (B, V, V, V, V, True, 0.1, 1e-5, False)
        for name in ("batch", "instance")
    },
    **{f"torch.{name}": (V, V) for name in ("binomial", "pairwise_distance", "searchsorted")},
    **{f"torch.{home}diff": (V, 1, 0, V, V) for home in ("", "Tensor.")},
    **{f"torch.{home}prelu": (M, V) for home in ("", "Tensor.", "nn.functional.")},
    **{f"torch.{home}{nan}quantile": (M, V) for home in ("", "Tensor.") for nan in ("", "nan")},
    **{f"torch.special.{name}": (V, V) for name in ("gammainc", "gammaincc")},
    "torch.batch_norm_update_stats": (M, V, V, 0.1),
    "torch.bilinear": (M, M, B, V),
    "torch.binary_cross_entropy_with_logits": (M, M, M, V),
    "torch.chain_matmul": (M, M),
    "torch.conv_tbc": (B, B, V),
    "torch.convolution": (B, B, V, [1], [0], [1], False, [0], 1),
    "torch.einsum": ("i,i", V, V),
    "torch.embedding": (M, INDEX),
    "torch.embedding_bag": (M, INDEX, INDEX, False, 0, False, V),
    "torch.grid_sampler": (B[None], torch.zeros(1, 2, 2, 2), 0, 0, False),
    "torch.group_norm": (M, 1, V, V),
    "torch.gru_cell": (M, M, *[torch.ones(9, 3)] * 2, *[torch.ones(9)] * 2),
    "torch.hinge_embedding_loss": (M, M),
    "torch.layer_norm": (M, (3,), V, V),
    "torch.lstm_cell": (M, [M, M], *[torch.ones(12, 3)] * 2, *[torch.ones(12)] * 2),
    "torch.poisson_nll_loss": (M, M, True, False, 1e-8, 1),
    "torch.rms_norm": (M, (3,), V),
    "torch.triplet_margin_loss": (M, M, M),
    "torch.nn.functional.batch_norm": (M, V, V, V, V),
    "torch.nn.functional.conv_tbc": (B, B, V),
    "torch.nn.functional.cross_entropy": (M, INDEX, V),
    "torch.nn.functional.embedding": (INDEX, M),
    "torch.nn.functional.group_norm": (M, 1, V, V),
    "torch.nn.functional.nll_loss": (M, INDEX, V),
    "torch.nn.functional.scaled_dot_product_attention": (B, B, B, B),
    "torch.Tensor.where": (M, M > 0, M),
}


@cache
def _descriptions():
    found = defaultdict(list)
    for info in op_db:
        for name in (info.name, *[alias.name for alias in info.aliases]):
            found[f"torch.{name}"].append(info)
            if "." not in name and name != "where":
                found[f"torch.Tensor.{name}"].append(info)
    return found


@cache
def samples(qualified):
    """Pairs of positional and keyword arguments, on the CPU. Some may not suit this spelling."""
    found = [(EXTRA[qualified], {})] if qualified in EXTRA else []
    for info in _descriptions().get(qualified.removesuffix("_"), ()):
        supported = info.supported_dtypes("cpu")
        for dtype in [d for d in (torch.float32, torch.int64, torch.cfloat) if d in supported][:1]:
            torch.default_generator.manual_seed(0)
            # `sample_inputs` would inspect the whole stack each time, to find a test of torch's.
            for each in islice(info.sample_inputs_func(info, "cpu", dtype, False), PER_VARIANT):
                arguments = [each.input, *each.args]
                if info.name in ("where", "polygamma", "special.polygamma"):
                    is_function = not qualified.startswith("torch.Tensor.")
                    arguments[:2] = arguments[1::-1] if is_function else arguments[:2]
                found.append((tuple(arguments), each.kwargs))
    return found
