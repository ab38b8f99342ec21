"""What torch 2.13.0 declares. `make tables` writes this file, so don't edit it.

An entry is `names: parameters -> result;`, and stands for the in-place forms too. `-` is a
parameter whose device doesn't matter, and those after `/` can only be given by keyword. The others
must share a device. `|` separates the names that overloads give to one position. Marks follow:

    ?  It may be a 0-dim CPU tensor.    ~  It may be a number.
    =  It may be None.                  ^  It is more often a setting, such as a dimension.
    +  It is a sequence of tensors.     *  It takes the other positional arguments, or a sequence.

The result is a `Tensor`, a `Pointwise` one with the broadcast shape, a tuple (`Tuple2`), a `List`,
a `Python` value, or it `Varies` with the arguments.
"""

from devlint.knowledge import words

OPERATIONS = {
    "torch": """
        abs absolute acos acosh angle arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan
            atanh bitwise_not ceil celu clone conj conj_physical cos cosh deg2rad digamma erf erfc
            erfinv exp exp2 expm1 fill fix floor frac hardshrink i0 imag isfinite isinf isnan
            isneginf isposinf isreal lgamma log log10 log1p log2 logical_not logit mvlgamma
            nan_to_num neg negative positive rad2deg real reciprocal relu resolve_conj resolve_neg
            round rrelu rsqrt selu sgn sigmoid sign signbit sin sinc sinh sqrt square tan tanh
            threshold trunc zero_: input -> Pointwise;
        adaptive_avg_pool1d adjoint alias_copy all alpha_dropout amax amin any argmax argmin argsort
            argwhere as_strided as_strided_copy as_strided_scatter avg_pool1d bernoulli broadcast_to
            ccol_indices_copy channel_shuffle cholesky cholesky_inverse col_indices_copy
            combinations constant_pad_nd corrcoef count_nonzero crow_indices_copy cumprod cumsum
            dequantize det detach detach_copy diag diag_embed diagflat diagonal diagonal_copy
            diagonal_scatter dropout expand_copy fbgemm_pack_gemm_matrix_fp16
            fbgemm_pack_quantized_matrix feature_alpha_dropout feature_dropout flatten flip fliplr
            flipud frobenius_norm hash_tensor histc indices_copy int_repr inverse log_softmax
            logcumsumexp logdet logsumexp matrix_exp matrix_power mean mkldnn_adaptive_avg_pool2d
            mkldnn_max_pool2d mkldnn_max_pool3d moveaxis movedim msort multinomial nanmean nansum
            narrow narrow_copy native_channel_shuffle native_norm nonzero nonzero_static norm
            nuclear_norm pdist permute permute_copy pinverse pixel_shuffle pixel_unshuffle poisson
            prod q_per_channel_scales q_per_channel_zero_points quantize_per_channel
            quantize_per_tensor quantize_per_tensor_dynamic quantized_max_pool1d
            quantized_max_pool2d quantized_max_pool3d ravel renorm reshape resize_as_ roll rot90
            row_indices_copy select select_copy select_scatter slice_copy slice_scatter softmax
            squeeze squeeze_copy std sum swapaxes swapdims t t_copy tile trace transpose
            transpose_copy tril triu unflatten unfold_copy unsqueeze unsqueeze_copy values_copy var
            view_as_complex view_as_complex_copy view_as_real view_as_real_copy view_copy: input ->
            Tensor;
        adaptive_max_pool1d atleast_1d atleast_2d atleast_3d broadcast_tensors
            fbgemm_linear_quantize_weight max_pool1d max_pool2d max_pool3d median nanmedian unique
            unique_consecutive: input -> Varies;
        add copysign div divide eq floor_divide fmod ge greater greater_equal gt le less less_equal
            lt mul multiply ne not_equal rsub sub subtract true_divide: input? other?~ -> Pointwise;
        addbmm baddbmm: input batch1 batch2 -> Tensor;
        addcdiv: input tensor1 tensor2 -> Pointwise;
        addcmul: input tensor1 tensor2? -> Pointwise;
        addmm: input mat1 mat2 -> Tensor;
        addmv: input mat vec -> Tensor;
        addr: input vec1 vec2 -> Tensor;
        affine_grid_generator cudnn_affine_grid_generator: theta -> Tensor;
        allclose: input? other? -> Python;
        aminmax batch_norm_stats choose_qparams_optimized cummax cummin frexp geqrf kthvalue
            max_pool1d_with_indices mode native_dropout qr slogdet sort std_mean topk var_mean:
            input -> Tuple2;
        arctan2 atan2 fmax fmin hypot isclose ldexp maximum minimum: input? other? -> Pointwise;
        batch_norm instance_norm: input weight= bias= running_mean= running_var= -> Tensor;
        batch_norm_backward_elemt: grad_out input mean invstd weight= sum_dy sum_dy_xmu count ->
            Tensor;
        batch_norm_backward_reduce: grad_out input mean invstd weight= -> Tuple4;
        batch_norm_elemt: input weight= bias= mean invstd -> Tensor;
        batch_norm_gather_stats: input mean invstd running_mean= running_var= -> Tuple2;
        batch_norm_gather_stats_with_counts: input mean invstd running_mean= running_var= - - counts
            -> Tuple2;
        batch_norm_update_stats: input running_mean= running_var= -> Tuple2;
        bilinear: input1 input2 weight bias=? -> Tensor;
        binary_cross_entropy_with_logits: input? target? weight=? pos_weight=? -> Tensor;
        bincount: input weights= -> Tensor;
        binomial: count prob -> Tensor;
        bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor remainder xlogy:
            input?~ other?~ -> Pointwise;
        block_diag: tensors* -> Tensor;
        bmm dsmm mm spmm: input mat2 -> Tensor;
        bucketize: input~ boundaries -> Tensor;
        cartesian_prod: tensors*? -> Tensor;
        cat column_stack concat concatenate dstack hstack row_stack stack vstack: tensors+ ->
            Tensor;
        cdist cosine_similarity: x1 x2 -> Tensor;
        chain_matmul: matrices*? -> Tensor;
        cholesky_solve orgqr: input? input2? -> Tensor;
        chunk dsplit hsplit split_copy split_with_sizes split_with_sizes_copy tensor_split unbind
            unbind_copy unsafe_chunk unsafe_split unsafe_split_with_sizes vsplit: input -> List;
        clamp clip: input min=~ max=~ -> Pointwise;
        clamp_max: input max~ -> Pointwise;
        clamp_min: input min~ -> Pointwise;
        complex: real imag -> Pointwise;
        conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution
            cudnn_convolution_relu miopen_convolution miopen_convolution_relu
            miopen_convolution_transpose miopen_depthwise_convolution: input weight bias= -> Tensor;
        conv_tbc: input? weight? -> Tensor;
        cosine_embedding_loss margin_ranking_loss: input1? input2? target? -> Tensor;
        cov: input? / fweights=? aweights=? -> Tensor;
        cross inner matmul vdot: input other -> Tensor;
        ctc_loss: log_probs -> Tensor;
        cudnn_batch_norm: input weight bias= running_mean= running_var= -> Tuple4;
        cudnn_convolution cudnn_convolution_transpose prelu: input weight -> Tensor;
        cudnn_convolution_add_relu miopen_convolution_add_relu: input weight z - bias= -> Tensor;
        cudnn_grid_sampler grid_sampler_2d grid_sampler_3d: input grid -> Tensor;
        cudnn_is_acceptable is_complex is_conj is_distributed is_floating_point is_inference is_neg
            is_nonzero is_same_size is_signed q_per_channel_axis q_scale q_zero_point: input ->
            Python;
        cumulative_trapezoid trapezoid trapz: y? x? -> Tensor;
        diff: input - - prepend= append= -> Tensor;
        dist kron: input? other? -> Tensor;
        dot: input tensor -> Tensor;
        einsum: operands*? -> Tensor;
        embedding: weight indices -> Tensor;
        embedding_bag: weight indices offsets - - - per_sample_weights= -> Tuple4;
        embedding_renorm_ take_along_dim: input indices -> Tensor;
        equal: input other -> Python;
        fake_quantize_per_channel_affine: input? scale? zero_point? -> Tensor;
        fake_quantize_per_tensor_affine: input? scale?^ zero_point?^ -> Tensor;
        fbgemm_linear_fp16_weight: input? packed_weight? bias? output? -> Tensor;
        fbgemm_linear_fp16_weight_fp32_activation: input? packed_weight? bias=? output? -> Tensor;
        fbgemm_linear_int8_weight fbgemm_linear_int8_weight_fp32_activation: input? weight? packed?
            col_offsets? - - bias? -> Tensor;
        float_power pow: input?~ exponent?~ -> Pointwise;
        fused_moving_avg_obs_fake_quant: input? observer_on? fake_quant_on? running_min?
            running_max? scale? zero_point? -> Tensor;
        gather index_fill index_select: input - index -> Tensor;
        gcd igamma igammac lcm logaddexp logaddexp2 nextafter: input other -> Pointwise;
        ger outer: input vec2 -> Tensor;
        gradient: input? / spacing+?~ -> List;
        grid_sampler: input? grid? -> Tensor;
        group_norm layer_norm: input - weight= bias= -> Tensor;
        gru rnn_relu rnn_tanh: input|data? - hx|params+? params+?^ -> Tuple2;
        gru_cell rnn_relu_cell rnn_tanh_cell: input hx w_ih w_hh b_ih= b_hh= -> Tensor;
        heaviside: input? values? -> Pointwise;
        hinge_embedding_loss kl_div poisson_nll_loss: input? target? -> Tensor;
        histogram: input? bins?^ / weight=? -> Tuple2;
        histogramdd: input? bins+?^ - weight=? -> Tuple2;
        hsmm hspmm: mat1? mat2? -> Tensor;
        index_add index_copy index_reduce: input - index source -> Tensor;
        index_put: input? - values? -> Tensor;
        isin: elements~ test_elements~ -> Tensor;
        istft stft: input - - - window= -> Tensor;
        lerp: input end weight?~ -> Pointwise;
        lobpcg: A? - B=? X=? - iK=? -> Tuple2;
        logical_and logical_or logical_xor: input other? -> Pointwise;
        lstm: input|data? - hx|params+? params+?^ -> Tuple3;
        lstm_cell: input hx+ w_ih w_hh b_ih= b_hh= -> Tuple2;
        lu: A -> Varies;
        lu_solve: input? LU_data? LU_pivots? -> Tensor;
        lu_unpack: LU_data LU_pivots -> Tuple3;
        masked_fill: input mask value?~ -> Pointwise;
        masked_scatter: input mask source -> Tensor;
        masked_select: input mask -> Tensor;
        max min: input? other?^ -> Varies;
        meshgrid: tensors* -> List;
        miopen_batch_norm: input weight bias= running_mean= running_var= -> Tuple3;
        miopen_ctc_loss: log_probs -> Tuple2;
        miopen_rnn: input weight+ - hx cx= - - - - - - - - dropout_state= -> Tuple5;
        mkldnn_convolution: input? weight? bias=? -> Tensor;
        mkldnn_linear_backward_weights: grad_output? input? weight? -> Tuple2;
        mkldnn_rnn_layer: input? weight0? weight1? weight2? weight3? hx_? cx_? -> Tuple4;
        mv: input vec -> Tensor;
        nanquantile quantile: input q^ -> Tensor;
        native_batch_norm: input weight= bias= running_mean= running_var= -> Tuple3;
        native_group_norm: input weight= bias= -> Tuple3;
        native_layer_norm: input - weight= bias= -> Tuple3;
        norm_except_dim: v -> Tensor;
        normal: mean^ std^ -> Tensor;
        ormqr: input input2 input3 -> Tensor;
        pairwise_distance: x1? x2? -> Tensor;
        pca_lowrank: A -> Tuple3;
        polar: abs angle -> Pointwise;
        polygamma: - input -> Pointwise;
        put: input index source -> Tensor;
        quantized_batch_norm: input? weight=? bias=? mean? var? -> Tensor;
        quantized_gru_cell quantized_rnn_relu_cell quantized_rnn_tanh_cell: input? hx? w_ih? w_hh?
            b_ih? b_hh? packed_ih? packed_hh? col_offsets_ih? col_offsets_hh? -> Tensor;
        quantized_lstm_cell: input? hx+? w_ih? w_hh? b_ih? b_hh? packed_ih? packed_hh?
            col_offsets_ih? col_offsets_hh? -> Tuple2;
        repeat_interleave: input|repeats repeats^ -> Tensor;
        resize_as_sparse_: input? the_template? -> Tensor;
        result_type: tensor?~ -> Python;
        rms_norm: input - weight= -> Tensor;
        saddmm sspaddmm: input? mat1? mat2? -> Tensor;
        scatter: input - index src?~ -> Tensor;
        scatter_add scatter_reduce: input - index src -> Tensor;
        searchsorted: sorted_sequence input~ / sorter= -> Tensor;
        segment_reduce: data - / lengths= indices= offsets= -> Tensor;
        slice_inverse: input? src? -> Tensor;
        smm: input? mat2? -> Tensor;
        split: tensor -> List;
        svd: input -> Tuple3;
        svd_lowrank: A? - - M=? -> Tuple3;
        take: input index -> Tensor;
        tensordot: a b -> Tensor;
        triangular_solve: input A -> Tuple2;
        triplet_margin_loss: anchor? positive? negative? -> Tensor;
        unravel_index: indices -> List;
        vander: x -> Tensor;
        where: condition? input?~ other?~ -> Varies;
    """,
    "torch.Tensor": """
        abs absolute acos acosh angle arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan
            atanh bfloat16 bitwise_not bool byte cdouble ceil cfloat chalf char clone conj
            conj_physical cos cosh deg2rad digamma double erf erfc erfinv exp exp2 expm1 fill_ fix
            float floor frac half hardshrink i0 int isfinite isinf isnan isneginf isposinf isreal
            lgamma log log10 log1p log2 logical_not logit long mvlgamma nan_to_num neg negative
            polygamma positive rad2deg reciprocal relu resolve_conj resolve_neg round rsqrt sgn
            short sigmoid sign signbit sin sinc sinh sqrt square tan tanh trunc zero_: input ->
            Pointwise;
        add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign div
            divide eq floor_divide fmod ge greater greater_equal gt le less less_equal lt mul
            multiply ne not_equal remainder sub subtract true_divide xlogy: input? other?~ ->
            Pointwise;
        addbmm baddbmm: input batch1 batch2 -> Tensor;
        addcdiv: input tensor1 tensor2 -> Pointwise;
        addcmul: input tensor1 tensor2? -> Pointwise;
        addmm: input mat1 mat2 -> Tensor;
        addmv: input mat vec -> Tensor;
        addr: input vec1 vec2 -> Tensor;
        adjoint all amax amin any argmax argmin argsort argwhere as_strided as_strided_scatter
            bernoulli broadcast_to cauchy_ ccol_indices cholesky cholesky_inverse coalesce
            col_indices contiguous copy_ corrcoef count_nonzero crow_indices cumprod cumsum
            dequantize det detach diag diag_embed diagflat diagonal diagonal_scatter expand
            expand_as exponential_ fill_diagonal_ flatten flip fliplr flipud geometric_ hash_tensor
            histc indices int_repr inverse log_normal_ log_softmax logcumsumexp logdet logsumexp
            matrix_exp matrix_power mean moveaxis movedim msort multinomial nanmean nansum narrow
            narrow_copy nonzero nonzero_static norm normal_ permute pin_memory pinverse prod
            q_per_channel_scales q_per_channel_zero_points random_ ravel renorm repeat
            requires_grad_ reshape reshape_as resize resize_as roll rot90 row_indices select
            select_scatter share_memory_ slice_scatter softmax sparse_resize_
            sparse_resize_and_clear_ squeeze std sum sum_to_size swapaxes swapdims t tile to_dense
            to_mkldnn to_padded_tensor to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo
            to_sparse_csc to_sparse_csr trace transpose tril triu unflatten unfold uniform_
            unsqueeze values var view view_as: input -> Tensor;
        allclose: input? other? -> Python;
        aminmax cummax cummin frexp geqrf kthvalue mode qr slogdet sort topk: input -> Tuple2;
        arctan2 atan2 fmax fmin hypot isclose ldexp maximum minimum: input? other? -> Pointwise;
        bincount: input weights= -> Tensor;
        bmm mm: input mat2 -> Tensor;
        cholesky_solve orgqr: input? input2? -> Tensor;
        chunk dsplit hsplit split split_with_sizes tensor_split unbind unsafe_chunk unsafe_split
            unsafe_split_with_sizes vsplit: input -> List;
        clamp clip: input min=~ max=~ -> Pointwise;
        clamp_max: input max~ -> Pointwise;
        clamp_min: input min~ -> Pointwise;
        cov: input? / fweights=? aweights=? -> Tensor;
        cross inner matmul vdot: input other -> Tensor;
        dense_dim dim get_device is_coalesced is_complex is_conj is_contiguous is_distributed
            is_floating_point is_inference is_neg is_nonzero is_same_size is_set_to is_signed item
            numel q_per_channel_axis q_scale q_zero_point qscheme record_stream retain_grad
            sparse_dim storage_offset: input -> Python;
        diff: input - - prepend= append= -> Tensor;
        dist kron: input? other? -> Tensor;
        dot: input tensor -> Tensor;
        equal: input other -> Python;
        float_power pow: input? exponent?~ -> Pointwise;
        gather index_fill index_select: input - index -> Tensor;
        gcd igamma igammac lcm logaddexp logaddexp2 nextafter: input other -> Pointwise;
        ger outer: input vec2 -> Tensor;
        heaviside: input? values? -> Pointwise;
        histogram: input? bins?^ / weight=? -> Tuple2;
        index_add index_copy index_reduce: input - index source -> Tensor;
        index_put: input? - values? -> Tensor;
        istft stft: input - - - window= -> Tensor;
        lerp: input end weight?~ -> Pointwise;
        logical_and logical_or logical_xor: input other? -> Pointwise;
        lu median nanmedian unique unique_consecutive: input -> Varies;
        lu_solve: input? LU_data? LU_pivots? -> Tensor;
        masked_fill: input mask value?~ -> Pointwise;
        masked_scatter: input mask source -> Tensor;
        masked_select: input mask -> Tensor;
        max min: input? other?^ -> Varies;
        mv: input vec -> Tensor;
        nanquantile quantile: input q^ -> Tensor;
        ormqr: input input2 input3 -> Tensor;
        prelu: input weight -> Tensor;
        put: input index source -> Tensor;
        repeat_interleave: input repeats^ -> Tensor;
        resize_as_sparse_: input? the_template? -> Tensor;
        scatter: input - index src?~ -> Tensor;
        scatter_add scatter_reduce: input - index src -> Tensor;
        set_: input? source?^ -> Tensor;
        slice_inverse: input? src? -> Tensor;
        smm: input? mat2? -> Tensor;
        sparse_mask: input? mask? -> Tensor;
        sspaddmm: input? mat1? mat2? -> Tensor;
        svd: input -> Tuple3;
        take: input index -> Tensor;
        take_along_dim: input indices -> Tensor;
        triangular_solve: input A -> Tuple2;
        where: input? condition? other?~ -> Pointwise;
    """,
    "torch.nn.functional": """
        adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d alpha_dropout avg_pool1d
            avg_pool2d avg_pool3d channel_shuffle dropout dropout1d dropout2d dropout3d
            feature_alpha_dropout fold glu interpolate local_response_norm log_softmax lp_pool1d
            lp_pool2d lp_pool3d native_channel_shuffle normalize one_hot pad pdist pixel_shuffle
            pixel_unshuffle softmax softmin unfold upsample upsample_bilinear upsample_nearest:
            input -> Tensor;
        adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d fractional_max_pool2d
            fractional_max_pool3d max_pool1d max_pool2d max_pool3d: input -> Varies;
        adaptive_max_pool1d_with_indices adaptive_max_pool2d_with_indices
            adaptive_max_pool3d_with_indices max_pool1d_with_indices max_pool2d_with_indices
            max_pool3d_with_indices: input -> Tuple2;
        affine_grid: theta -> Tensor;
        batch_norm instance_norm: input running_mean= running_var= weight= bias= -> Tensor;
        bilinear: input1 input2 weight bias=? -> Tensor;
        binary_cross_entropy cross_entropy nll_loss: input target weight= -> Tensor;
        binary_cross_entropy_with_logits: input? target? weight=? - - - pos_weight=? -> Tensor;
        celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu
            relu6 rrelu selu sigmoid silu softplus softshrink softsign tanh tanhshrink threshold:
            input -> Pointwise;
        conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d: input weight bias=
            -> Tensor;
        conv_tbc: input? weight? -> Tensor;
        cosine_embedding_loss margin_ranking_loss: input1? input2? target? -> Tensor;
        cosine_similarity: x1 x2 -> Tensor;
        ctc_loss: log_probs -> Tensor;
        embedding prelu: input weight -> Tensor;
        embedding_bag: input weight offsets= - - - - - per_sample_weights= -> Tensor;
        fractional_max_pool2d_with_indices fractional_max_pool3d_with_indices: input? - - - -
            _random_samples=? -> Tuple2;
        gaussian_nll_loss: input? target? var?~ -> Tensor;
        grid_sample: input grid -> Tensor;
        group_norm layer_norm: input - weight= bias= -> Tensor;
        grouped_mm: mat_a? mat_b? / offs=? bias=? -> Tensor;
        gumbel_softmax: logits -> Tensor;
        hinge_embedding_loss kl_div poisson_nll_loss soft_margin_loss: input? target? -> Tensor;
        huber_loss: input target - - weight=? -> Tensor;
        l1_loss: input? target? - - - weight=? -> Tensor;
        linear: input weight bias=? -> Tensor;
        linear_cross_entropy: input? linear_weight? target? / linear_bias=? weight=? -> Tensor;
        max_unpool1d: input? indices? -> Tensor;
        max_unpool2d max_unpool3d: input indices -> Tensor;
        mse_loss: input target - - - weight= -> Tensor;
        multi_head_attention_forward: query? key? value? - - in_proj_weight=? in_proj_bias=?
            bias_k=? bias_v=? - - out_proj_weight? out_proj_bias=? - key_padding_mask=? -
            attn_mask=? - q_proj_weight=? k_proj_weight=? v_proj_weight=? static_k=? static_v=? ->
            Tuple2;
        multi_margin_loss: input target - - weight= -> Tensor;
        multilabel_margin_loss smooth_l1_loss: input target -> Tensor;
        multilabel_soft_margin_loss: input? target? weight=? -> Tensor;
        pairwise_distance: x1? x2? -> Tensor;
        rms_norm: input - weight= -> Tensor;
        scaled_dot_product_attention: query key value attn_mask= -> Tensor;
        scaled_grouped_mm: mat_a? mat_b? scale_a+? - scale_b+? - - - bias=? offs=? -> Tensor;
        scaled_mm: mat_a? mat_b? scale_a+? - scale_b+? - - - bias=? -> Tensor;
        triplet_margin_loss triplet_margin_with_distance_loss: anchor? positive? negative? ->
            Tensor;
    """,
    "torch.linalg": """
        cholesky cond eigvals eigvalsh matrix_exp matrix_norm matrix_power norm tensorinv
            vector_norm: input -> Tensor;
        cholesky_ex eig eigh ldl_factor: input -> Tuple2;
        cross matmul: input other -> Tensor;
        det diagonal inv svdvals: A -> Tensor;
        householder_product: input tau -> Tensor;
        inv_ex lu_factor qr slogdet: A -> Tuple2;
        ldl_factor_ex: input -> Tuple3;
        ldl_solve: LD pivots B -> Tensor;
        lstsq: input b -> Tuple4;
        lu lu_factor_ex svd: A -> Tuple3;
        lu_solve: LU pivots B -> Tensor;
        matrix_rank: input? tol?^ - / atol=?^ rtol=?^ -> Tensor;
        multi_dot: tensors+? -> Tensor;
        pinv: input? rcond?^ - / atol=?^ rtol=?^ -> Tensor;
        solve: A B -> Tensor;
        solve_ex: A? B? -> Tuple2;
        solve_triangular: input B -> Tensor;
        tensorsolve: input? other? -> Tensor;
        vander: x -> Tensor;
        vecdot: x? y? -> Tensor;
    """,
    "torch.fft": """
        fft fft2 fftn fftshift hfft hfft2 hfftn ifft ifft2 ifftn ifftshift ihfft ihfft2 ihfftn irfft
            irfft2 irfftn rfft rfft2 rfftn: input -> Tensor;
    """,
    "torch.special": """
        airy_ai scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0: x ->
            Pointwise;
        bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma entr erf erfc erfcx erfinv exp2 expit expm1
            gammaln i0 i0e i1 i1e log1p log_ndtr logit modified_bessel_i0 modified_bessel_i1
            modified_bessel_k0 modified_bessel_k1 multigammaln ndtr ndtri psi round sinc: input ->
            Pointwise;
        chebyshev_polynomial_t chebyshev_polynomial_u chebyshev_polynomial_v chebyshev_polynomial_w
            hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p
            shifted_chebyshev_polynomial_t shifted_chebyshev_polynomial_u
            shifted_chebyshev_polynomial_v shifted_chebyshev_polynomial_w: x?~ n?~ -> Pointwise;
        gammainc gammaincc: input other -> Pointwise;
        log_softmax logsumexp softmax: input -> Tensor;
        polygamma: - input -> Pointwise;
        xlog1py xlogy zeta: input?~ other?~ -> Pointwise;
    """,
}
# Their tensors, or some of them, may be on different devices.
MIXED_DEVICES = words("""
    as_strided_scatter atleast_1d atleast_2d atleast_3d bernoulli broadcast_tensors conv_tbc copy
    ctc_loss dequantize diagonal_scatter expand_as fill gru index_fill index_put is_same_size
    is_set_to linspace logspace lstm miopen_ctc_loss module_load narrow quantize_per_channel
    quantize_per_tensor randint_like reshape_as resize_as result_type rnn_relu rnn_tanh
    select_scatter slice_scatter tensor_split to type_as view_as
""")
RANDOM = words("""
    alpha_dropout bernoulli binomial cauchy dropout dropout1d dropout2d dropout3d exponential
    feature_alpha_dropout feature_dropout fractional_max_pool2d fractional_max_pool3d geometric gru
    gumbel_softmax lobpcg log_normal lstm miopen_rnn multinomial native_dropout normal
    normal_functional pca_lowrank poisson rand rand_like randint randint_like randn randn_like
    random randperm rnn_relu rnn_tanh rrelu rrelu_with_noise scaled_dot_product_attention
    svd_lowrank uniform
""")

STATEFUL = words("""
    AdaptiveLogSoftmaxWithLoss BatchNorm1d BatchNorm2d BatchNorm3d Bilinear Conv1d Conv2d Conv3d
    ConvTranspose1d ConvTranspose2d ConvTranspose3d Embedding EmbeddingBag GRU GRUCell GroupNorm
    LSTM LSTMCell LayerNorm LazyBatchNorm1d LazyBatchNorm2d LazyBatchNorm3d LazyConv1d LazyConv2d
    LazyConv3d LazyConvTranspose1d LazyConvTranspose2d LazyConvTranspose3d LazyInstanceNorm1d
    LazyInstanceNorm2d LazyInstanceNorm3d LazyLinear Linear LinearCrossEntropyLoss
    MultiheadAttention PReLU RMSNorm RNN RNNBase RNNCell RNNCellBase SyncBatchNorm Transformer
    TransformerDecoder TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer
""")
LOSSES = words("""
    BCELoss BCEWithLogitsLoss CosineEmbeddingLoss CosineSimilarity CrossEntropyLoss GaussianNLLLoss
    HingeEmbeddingLoss HuberLoss KLDivLoss L1Loss MSELoss MarginRankingLoss MultiLabelMarginLoss
    MultiLabelSoftMarginLoss MultiMarginLoss NLLLoss PairwiseDistance PoissonNLLLoss SmoothL1Loss
    SoftMarginLoss TripletMarginLoss TripletMarginWithDistanceLoss
""")
STATE_OPTIONS: dict[str, tuple[tuple[int, str, bool], ...]] = {
    "BatchNorm1d": ((3, "affine", True), (4, "track_running_stats", True)),
    "BatchNorm2d": ((3, "affine", True), (4, "track_running_stats", True)),
    "BatchNorm3d": ((3, "affine", True), (4, "track_running_stats", True)),
    "GroupNorm": ((3, "affine", True),),
    "InstanceNorm1d": ((3, "affine", False), (4, "track_running_stats", False)),
    "InstanceNorm2d": ((3, "affine", False), (4, "track_running_stats", False)),
    "InstanceNorm3d": ((3, "affine", False), (4, "track_running_stats", False)),
    "LayerNorm": ((2, "elementwise_affine", True),),
    "LazyBatchNorm1d": ((2, "affine", True), (3, "track_running_stats", True)),
    "LazyBatchNorm2d": ((2, "affine", True), (3, "track_running_stats", True)),
    "LazyBatchNorm3d": ((2, "affine", True), (3, "track_running_stats", True)),
    "LazyInstanceNorm1d": ((2, "affine", True), (3, "track_running_stats", True)),
    "LazyInstanceNorm2d": ((2, "affine", True), (3, "track_running_stats", True)),
    "LazyInstanceNorm3d": ((2, "affine", True), (3, "track_running_stats", True)),
    "RMSNorm": ((2, "elementwise_affine", True),),
    "SyncBatchNorm": ((3, "affine", True), (4, "track_running_stats", True)),
}
