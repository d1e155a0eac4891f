"""Where models run, and in what precision, when the user does not say."""

import torch


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def batch_size(size: tuple[int, int], device: torch.device) -> int:
    """How many images of a size are worth handling at once. A CPU gains only on small ones."""
    pixels = 16 * 32 * 32 if device.type == "cpu" else 8 * 512 * 512
    return max(1, min(64, pixels // (size[0] * size[1])))
