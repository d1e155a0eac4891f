"""What a model is called, and what tells it from others of that name."""

from pathlib import Path

from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker.types import Shape


def model_name(location: str) -> str:
    """A Hub name as it is, and a folder or checkpoint by its own name, which survives a move."""
    path = Path(location).absolute()
    if path.is_file():
        return path.stem
    if not path.is_dir():
        return location
    if path.parent.name == "snapshots" and path.parents[1].name.startswith("models--"):
        return "/".join(path.parents[1].name.split("--")[1:])  # The Hub's cache.
    return path.resolve().name


def _stored(name: str, values: Tensor) -> dict[str, Tensor]:
    """A plain tensor by its name, or those that a quantised one is made of."""
    if not hasattr(values, "__tensor_flatten__"):
        return {name: values}
    parts = (_stored(f"{name}.{x}", getattr(values, x)) for x in values.__tensor_flatten__()[0])
    return {inner: tensor for part in parts for inner, tensor in part.items()}


def weights_hash(network: nn.Module, shape: Shape) -> str:
    """Hash a sample of each layer, at a precision that float32 and bfloat16 leave alike."""
    from accelerate.utils import align_module_device

    header, samples = str(shape), {}
    for prefix, layer in network.named_modules():
        with align_module_device(layer):  # Sequential offload keeps the weights elsewhere.
            for name, values in layer.named_parameters(prefix, recurse=False):
                # Compiling a network puts it under `_orig_mod`.
                for part, stored in _stored(name.replace("_orig_mod.", ""), values).items():
                    samples[part] = stored.detach().flatten()[:64].bfloat16().float()
        if hasattr(layer, "lora_A") and not layer.disable_adapters:
            header += str([layer.scaling.get(adapter) for adapter in layer.active_adapters])
    return weights.checksum(header, samples)[:16]
