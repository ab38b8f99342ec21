"""What `generate_tables.py` can't read from torch's declarations.

A name stands for the operation in every namespace, and for its in-place form.
"""

from typing import Any

from torch import nn


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They aren't computations on tensors, or they only raise an error that says they were removed.
NOT_OPERATIONS = frozenset(
    f"{namespace}.{name}"
    for namespace, names in {
        "torch": """
            cond eig from_dlpack is_tensor lstsq matrix_rank set_default_tensor_type set_rng_state
            solve symeig
        """,
        "torch.Tensor": """
            backward dim_order eig index is_shared lstsq module_load register_hook
            register_post_accumulate_grad_hook reinforce solve storage storage_type symeig to
            type_as
        """,
    }.items()
    for name in names.split()
)
ALIASES = {"dsmm": "mm", "spmm": "mm", "hsmm": "hspmm", "saddmm": "sspaddmm"}
# Python parameters without an annotation that are tensors.
TENSOR_NAMES = words("self input tensors matrices x1 x2")
# These are bound by hand, hide their parameters, or have an overload for lists.
SIGNATURES = {
    **dict.fromkeys(
        words("bfloat16 bool byte cdouble cfloat char double float half int long short"),
        "input -> Pointwise",
    ),
    **dict.fromkeys(
        words("""
            adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d fractional_max_pool2d
            fractional_max_pool3d max_pool1d max_pool2d max_pool3d unique unique_consecutive
        """),
        "input -> Varies",
    ),
    **dict.fromkeys(words("atleast_1d atleast_2d atleast_3d"), "input -> Varies"),
    "broadcast_tensors": "input -> Varies",
    "pin_memory": "input -> Tensor",
    "dequantize": "input -> Tensor",
    "quantize_per_tensor": "input -> Tensor",
    "torch.lu": "A -> Varies",
    "torch.Tensor.lu": "input -> Varies",
    "einsum": "operands*? -> Tensor",
    "tensordot": "a b -> Tensor",
}
RESULTS = {"split": "List", "meshgrid": "List"}

# They broadcast like the operators that are tagged as pointwise.
POINTWISE = words("""
    complex polar floor_divide isclose rsub where imag real conj resolve_conj resolve_neg
    log_sigmoid hardswish softsign tanhshrink gelu rrelu fill zero isreal
    entr expit gammainc gammaincc gammaln ndtr multigammaln psi chalf
""")
# Python functions that draw random numbers.
RANDOM = words("""
    dropout1d dropout2d dropout3d fractional_max_pool2d fractional_max_pool3d gumbel_softmax lobpcg
    pca_lowrank svd_lowrank
""")
# They have no generated check, but their tensors need dimensions or reach a kernel that has one.
REFUSES_SCALARS = words("""
    cat concat concatenate stack hstack vstack dstack column_stack row_stack clamp clip matmul mv
    inner cross outer ger linear bilinear conv1d conv2d conv3d conv_transpose1d
    conv_transpose2d conv_transpose3d convolution cdist cosine_similarity solve lstsq
    cross_entropy nll_loss binary_cross_entropy embedding embedding_bag take_along_dim
    masked_fill masked_scatter index_fill index_copy index_add scatter scatter_add gather
    index_select grid_sample layer_norm batch_norm group_norm instance_norm rms_norm
    scaled_dot_product_attention stft istft searchsorted bucketize diff
    addcdiv addcmul lerp binomial complex polar gammainc gammaincc meshgrid multilabel_margin_loss
    block_diag smooth_l1_loss mse_loss logical_and logical_or logical_xor
    prelu put quantile nanquantile repeat_interleave gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell
""")
# Parameters that take a 0-dim CPU tensor although the others of their operation don't.
TAKES_SCALAR = words("""
    masked_fill.value scatter.src addcmul.tensor2 lerp.weight
    linear.bias bilinear.bias huber_loss.weight logical_and.other logical_or.other logical_xor.other
""")
# Parameters that are copied, read as numbers or only measured, or that belong on the CPU.
ANY_DEVICE = words("""
    copy.src copy.other fill.value expand_as.other view_as.other reshape_as.other
    resize_as.the_template resize_as.tensor is_same_size.other is_set_to.tensor result_type.other
    narrow.start tensor_split.tensor_indices_or_sections index_put.indices lstm.batch_sizes
    gru.batch_sizes rnn_relu.batch_sizes rnn_tanh.batch_sizes ctc_loss.targets
    ctc_loss.input_lengths ctc_loss.target_lengths miopen_ctc_loss.targets
    miopen_ctc_loss.input_lengths miopen_ctc_loss.target_lengths quantize_per_tensor.scale
    quantize_per_tensor.zero_point quantize_per_channel.scales quantize_per_channel.zero_points
    as_strided_scatter.src diagonal_scatter.src select_scatter.src slice_scatter.src conv_tbc.bias
    index_fill.value
""")
# Each of their tensors may be anywhere.
MIXED_DEVICES = words("""
    atleast_1d atleast_2d atleast_3d broadcast_tensors dequantize linspace logspace module_load
    bernoulli randint_like to type_as
""")

NOT_LAYERS = words("Container LinearCrossEntropyOptions Module NLLLoss2d")
MIXED_LOSSES = words("CTCLoss")  # It accepts CPU targets and lengths.
# Values for the required arguments of layers, where any small number won't do.
LAYER_ARGUMENTS: dict[str, Any] = {
    "mode": "GRU",
    "cutoffs": [2],
    "unflattened_size": (2, 2),
    "encoder_layer": nn.TransformerEncoderLayer(4, 2, 4, batch_first=True),
    "decoder_layer": nn.TransformerDecoderLayer(4, 2, 4, batch_first=True),
}
