"""Runs torch's own samples of each operation, as built by torch for each device."""

from itertools import islice

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

SAMPLES = 20
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def tensors_in(tree):
    return [each for each in tree_leaves(tree) if torch.is_tensor(each)]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("info", op_db, ids=lambda info: info.full_name)
def test_samples(info, device):
    if torch.float32 not in info.supported_dtypes(device):
        pytest.skip("no float32")
    # `info.sample_inputs` inspects the stack, which takes longer than the operations do.
    for sample in islice(info.sample_inputs_func(info, device, torch.float32, False), SAMPLES):
        result = info(sample.input, *sample.args, **sample.kwargs)
        given = tensors_in(sample.input)
        if given and "device" not in sample.kwargs and info.name != "to":
            assert {each.device for each in tensors_in(result)} <= {each.device for each in given}
