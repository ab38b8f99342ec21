"""What CUDA does with dtypes, where the CPU does otherwise.

`tests/fixtures/torch/dtypes.txt` has the answers of its build.
"""

from devlint.knowledge import words

# Of the aten operations that autocast has a kernel for, these give its own dtype, and the next
# the widest of their arguments'. The rest give float32.
LOWERED = words("""
    _convolution convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d
    conv_transpose3d prelu addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm baddbmm
    bmm chain_matmul linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell
    scaled_dot_product_attention
""")
PROMOTED = words("""
    addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add
""")
REFUSED_UNDER_AUTOCAST = words("binary_cross_entropy")
CUDNN_LAYERS = words("lstm gru rnn_tanh rnn_relu")  # They give float16 under any autocast.

# The CPU has these for integers, and CUDA doesn't.
NO_INTEGERS = words("""
    addbmm addbmm_ addmm addmm_ addmv addmv_ baddbmm baddbmm_ bilinear bmm chain_matmul conv_tbc dot
    inner linear matmul mm mv tensordot vdot linalg_matmul linalg_multi_dot avg_pool1d avg_pool2d
    avg_pool3d max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices
    max_pool3d_with_indices
""")
# The CPU takes weights of another precision than the input's for these, and CUDA doesn't.
NO_MIXED_PRECISION = words("layer_norm group_norm native_layer_norm native_group_norm")
# Where the CPU lacks a kernel for half precision, CUDA has one, unless its name starts like this.
NO_HALF_PRECISION = tuple(
    words("""
    linalg_ special_ cdist cholesky ctc_loss det geqrf igamma logdet lu orgqr ormqr qr slogdet svd
    triangular_solve
    """)
)
# The Fourier transforms that keep their input's sizes, with their default `dim`.
TRANSFORMED_AXES = {
    f"fft_{name}{ending}": axes
    for name in ("fft", "ifft", "rfft", "ihfft")
    for ending, axes in (("", -1), ("2", (-2, -1)), ("n", None))
}
