"""How much an attack may change a picture."""

from torch import Tensor


def scaled_to(change: Tensor, psnr: float) -> Tensor:
    """Scale each change (B, 3, h, w) so that adding it costs this PSNR."""
    strength = change.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-12)
    return change * (2 * 10 ** (-psnr / 20) / strength)
