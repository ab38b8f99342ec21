"""The libraries of a typical script: what builds a model, and what gives a CPU tensor."""

from functools import cache

from devlint.knowledge import ecosystem, training, words

ANY = "?"  # Stands for a name that is computed, as in `getattr(models, name)`.

# Each public name of these builds a model on the CPU, apart from the helpers below.
MODEL_NAMESPACES = words("""
    torchvision.models torchvision.models.detection torchvision.models.segmentation
    torchvision.models.video torchvision.models.optical_flow torchvision.models.quantization
    torchaudio.models segmentation_models_pytorch
""")
MODEL_HELPERS = words("get_model_builder get_model_weights get_weight list_models Hypothesis")
HELPER_ENDINGS = ("Weights", "WeightsEnum", "Outputs", "Search")
# Other calls that give a module with weights or buffers on the CPU.
MODEL_BUILDERS = frozenset(
    [
        *("timm.create_model", "timm.models.create_model", "einops.layers.torch.EinMix"),
        "lpips.LPIPS",
        "torchvision.models.detection.faster_rcnn.FastRCNNPredictor",
        "torchvision.models.detection.mask_rcnn.MaskRCNNPredictor",
        *(
            f"torchaudio.transforms.{name}"
            for name in words("""
            Spectrogram InverseSpectrogram GriffinLim MelScale InverseMelScale MelSpectrogram MFCC
            LFCC SpectralCentroid PitchShift Resample
            """)
        ),
        *(
            f"torchvision.ops.{name}"
            for name in words("""
            DeformConv2d FeaturePyramidNetwork FrozenBatchNorm2d Conv2dNormActivation
            Conv3dNormActivation SqueezeExcitation MLP
            """)
        ),
        *(
            f"torch_geometric.nn.{name}"
            for name in words("""
            GCNConv GATConv GATv2Conv SAGEConv GraphConv ChebConv TransformerConv RGCNConv Linear
            GCN GAT GraphSAGE GIN MLP
            """)
        ),
    ]
)
# The hub runs a repository's own code. These organisations' models place themselves, and
# their inputs too.
HUB_LOADER, PLACING_HUBS = "torch.hub.load", ("ultralytics/", "WongKinYiu/")
PLACING_MODELS = words("ultralytics.YOLO ultralytics.YOLOWorld ultralytics.RTDETR")  # So do these.
KNOWN_HUBS = ("pytorch/vision",)  # Its models are torchvision's, which move nothing.
# These give the model that they are passed hooks which move its inputs, and return it.
DISPATCHERS = frozenset(
    f"accelerate.{name}"
    for name in words("dispatch_model load_checkpoint_and_dispatch cpu_offload disk_offload")
)
SCATTERING_WRAPPERS = words("torch_geometric.nn.DataParallel")  # They work as torch's does.
NOT_MOVING = ("apex.", "torch.utils.checkpoint.")  # These wrap or run a model where it is.
PRETRAINED_BUILDERS = words("from_pretrained from_config")
PRETRAINED_PACKAGES = words("transformers diffusers pytorch_transformers pytorch_pretrained_bert")
# With one of these, `from_pretrained` decides where the weights go.
PLACING_OPTIONS = words("""
    device_map quantization_config load_in_8bit load_in_4bit tp_plan tp_size device_mesh
    distributed_config gguf_file
""")
# It does so too for a checkpoint that bitsandbytes has quantised, which only its name shows.
QUANTISED_NAMES = ("bnb", "nf4", "4bit", "8bit", "4-bit", "8-bit")

# Calls that decode into a CPU tensor: its rank, and where they take a device, if they do.
_IMAGE_READERS = words("read_image decode_image decode_png decode_webp")
_FUNCTIONAL = ("torchvision.transforms.functional", "torchvision.transforms.v2.functional")
READERS: dict[str, tuple[int, int | None]] = {
    **{f"torchvision.io{at}.{name}": (3, None) for at in ("", ".image") for name in _IMAGE_READERS},
    **{
        f"{home}.{name}": (3, None)
        for home in _FUNCTIONAL
        for name in ("to_tensor", "pil_to_tensor")
    },
    "torchvision.io.decode_jpeg": (3, 2),
}
# These restore tensors to the devices that they were saved from, with where `map_location` is.
CHECKPOINT_READERS = {
    "torch.load": 1,
    "torch.hub.load_state_dict_from_url": 2,
    "torch.utils.model_zoo.load_url": 2,
}
# The weights that these publish are meant to load on any machine.
CPU_WEIGHT_HOSTS = ("download.pytorch.org", "s3.amazonaws.com/pytorch", "dl.fbaipublicfiles.com")
AUDIO_READER = "torchaudio.load"  # It gives the samples and their rate.
TENSOR_FILE_READER = "safetensors.torch.load_file"  # It gives a dict, and takes a device second.

TRANSFORM_NAMESPACES = words("torchvision.transforms torchvision.transforms.v2")
# These make a tensor from an image. Those of v2 pass a tensor through.
TO_TENSOR = words("ToTensor PILToTensor ToImage")
# These give something other than one tensor on their input's device.
OPAQUE_TRANSFORMS = words("""
    ToPILImage FiveCrop TenCrop RandomApply RandomChoice RandomOrder MixUp CutMix
    LinearTransformation
""")
# Their functions keep the device of their first argument.
KEEPING_NAMESPACES = frozenset(_FUNCTIONAL) | words("torchaudio.functional")
NOT_KEEPING = words(
    "to_pil_image to_image get_dimensions get_image_size get_size five_crop ten_crop"
)
KEEPING_AUDIO = words("resample amplitude_to_DB mu_law_encoding mu_law_decoding compute_deltas")
IMAGE_DATASETS = "torchvision.datasets"
TRANSFORM_MODULE = "transforms"  # Where other libraries keep theirs, such as `ToDevice`.
TRANSFORM_ARGUMENTS = words("transform transforms pre_transform")  # Of their datasets.

_EXPORTED = (
    MODEL_BUILDERS
    | DISPATCHERS
    | PLACING_MODELS
    | SCATTERING_WRAPPERS
    | ecosystem.TRAINERS
    | ecosystem.FRAMEWORKS.keys()
    | training.LOADERS
    | training.SHUFFLERS.keys()
)
_EXPORTING_CLASSES = TRANSFORM_NAMESPACES | {IMAGE_DATASETS}


@cache
def public_name(qualified: str) -> str:
    """The name that the tables have for something that is imported through a submodule."""
    home, _, name = qualified.rpartition(".")
    while home:
        if f"{home}.{name}" in _EXPORTED or (home in _EXPORTING_CLASSES and name[:1].isupper()):
            return f"{home}.{name}"
        home = home.rpartition(".")[0]
    return qualified
