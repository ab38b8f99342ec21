"""Library calls that fit none of the word tables, by qualified name.

A parameter is a tensor `On` the device that it shares with the others, `Near` it if it may also be
a container, a number or a 0-dim CPU tensor, `OnCpu` if it has to be there, `Kept` if it is the
result, or has no role. The tensors in a `First` are copied to where the first of them is, and
`Sorted` is packing's flag.
The result is a `Tensor` or a `Packed` sequence on that device, a `CpuVector`, a `Shape`,
`Unknown`, or a tuple of those. `Like` has the kind of the first parameter, `Reduced` may also be
0-dim, and `Gradients` are where the `Kept` tensors are.
"""

_RNN = "torch.nn.utils.rnn"
SIGNATURES = {
    f"{_RNN}.pack_padded_sequence": (
        "input: On, lengths: OnCpu, batch_first, enforce_sorted: Sorted -> Packed"
    ),
    f"{_RNN}.pack_sequence": "sequences: First, enforce_sorted: Sorted -> Packed",
    f"{_RNN}.PackedSequence": "data: On -> Packed",
    f"{_RNN}.pad_packed_sequence": "sequence: Near -> Tensor, CpuVector",
    f"{_RNN}.pad_sequence": "sequences: First -> Tensor",
    "torch.nn.functional.ctc_loss": "log_probs: On -> Reduced",
    "torch.autograd.grad": "outputs: Near, inputs: Kept, grad_outputs: Near -> Gradients",
    "torch.autograd.Variable": "data: Kept -> Kept",
    "torch.nn.utils.parameters_to_vector": "parameters: Near -> Tensor",
    "torch.nn.SyncBatchNorm.convert_sync_batchnorm": "module: Kept -> Kept",
    "torch.jit.annotate": "the_type, the_value: Kept -> Kept",
    "torch.compile": "model: Kept -> Kept",
    "torch.Size": " -> Shape",
    "torch.save": " -> Unknown",
    "einops.rearrange": "tensor: Near -> Like",
    "einops.repeat": "tensor: Near -> Like",
    "einops.reduce": "tensor: Near -> Reduced",
    "einops.einsum": "a: Near, b: Near, c: Near -> Reduced",
    "einops.pack": "tensors: Near -> Tensor, Unknown",
    "torchvision.utils.make_grid": "tensor: Near -> Tensor",
    "torchvision.utils.save_image": " -> Unknown",
    "torchvision.ops.nms": "boxes: On, scores: On -> Tensor",
    "torchvision.ops.batched_nms": "boxes: On, scores: On -> Tensor",
    "torchvision.ops.roi_align": "input: On, boxes: Near -> Tensor",
    "torchvision.ops.sigmoid_focal_loss": "inputs: On, targets: On -> Reduced",
    "torchvision.ops.box_convert": "boxes: On -> Tensor",
    "torchvision.ops.box_area": "boxes: On -> Tensor",
    **{
        f"torchvision.ops.{kind}box_iou": "boxes1: On, boxes2: On -> Tensor"
        for kind in ("", "generalized_", "distance_", "complete_")
    },
    "peft.get_peft_model": "model: Kept -> Kept",
    "copy.copy": "x: Kept -> Kept",
    "copy.deepcopy": "x: Kept -> Kept",
    "typing.cast": "typ, val: Kept -> Kept",
    "itertools.cycle": "iterable: Kept -> Kept",
    **{f"tqdm{home}.tqdm": "iterable: Kept -> Kept" for home in ("", ".auto", ".notebook")},
    "tqdm.autonotebook.tqdm": "iterable: Kept -> Kept",
    "rich.progress.track": "sequence: Kept -> Kept",
    "itertools.islice": "iterable: Kept -> Kept",
}
