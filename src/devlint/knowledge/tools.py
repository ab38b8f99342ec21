"""Tools that compile or rework a model, and so limit what a fix may write.

A function uses a tool if it names all the parts of one entry. A part matches the end of a qualified
name.
"""

from typing import Literal

Tool = Literal["script", "trace", "fx", "layer surgery", "hooks", "selecting", "mps"]


def _entries(text: str) -> tuple[str, ...]:
    return tuple(" ".join(entry.split()) for entry in text.split(","))


TOOLS: dict[Tool, tuple[str, ...]] = {
    "script": _entries("""
        jit.script, jit.script_method, jit.script_if_tracing, jit.ScriptModule, to_torchscript
    """),
    "trace": _entries("""
        jit.trace, jit.trace_module, onnx.export, onnx.dynamo_export, torch.export.export,
        to_onnx, to_torchscript, torch.jit getattr, torch.onnx getattr
    """),
    "fx": _entries("""
        symbolic_trace, fx.Tracer, prepare_fx, prepare_qat_fx, fuse_fx, convert_fx, make_fx,
        create_feature_extractor, get_graph_node_names, _dynamo.export, aot_function, aot_module,
        export_for_training
    """),
    # Afterwards a layer's `weight` may be missing, a method, or a copy on its old device.
    "layer surgery": _entries("""
        quantize_dynamic, quantization.convert, quantization.quantize, fuse_modules, convert_fx,
        spectral_norm, weight_norm, register_parametrization, parametrizations.orthogonal,
        l1_unstructured, random_unstructured, global_unstructured, ln_structured,
        random_structured, custom_from_mask, get_peft_model, FullyShardedDataParallel,
        fully_shard, setattr named_children, setattr named_modules, add_module named_children,
        set_submodule
    """),
    "selecting": _entries("cuda.set_device, set_device_index"),
    "mps": _entries("mps.is_available, current_accelerator"),
    # These run around a layer, and may move it or replace its input or its result.
    "hooks": _entries("""
        register_forward_pre_hook, register_module_forward_pre_hook, add_hook_to_module,
        register_forward_hook, register_module_forward_hook, cpu_offload, dispatch_model,
        enable_sequential_cpu_offload, enable_model_cpu_offload
    """),
}
