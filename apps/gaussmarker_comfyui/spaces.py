"""The mark as it is written in a ComfyUI model's latent space."""

from typing import Any, NamedTuple

from torch import Tensor

from gaussmarker import Key, ModelError
from gaussmarker._common.weights import initialised
from gaussmarker.issuing.issuer import required_pixel_scheme
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import Shape

# The spaces whose directions ship, by ComfyUI's classes. A subclass may be another VAE's.
SHIPPED = {"SD15": "sd", "SDXL": "sdxl", "SD3": "sd3", "Flux": "flux", "Wan21": "wan"}


class Space(NamedTuple):
    scheme: Scheme
    cell_pixels: int

    def objection(self, key: Key, shape: Shape) -> str | None:
        sizes = Sizes("", (), None, self.cell_pixels, shape[0])
        return self.scheme.objection(key, sizes.finer(shape))


def space_of(model: Any, vae: Any, key: Key) -> Space:
    latent_format, scheme = model.get_model_object("latent_format"), required_pixel_scheme(key)
    name = type(latent_format).__name__
    if vae is None:
        named = scheme.in_space(SHIPPED.get(name))
        if named is None:
            raise ModelError(f"The latent space {name} is not known; connect the model's VAE too.")
        return Space(named, 8)
    if vae.latent_channels != latent_format.latent_channels:
        raise ModelError("That VAE is of another latent space; connect the model's own.")

    def encode(pixels: Tensor) -> Tensor:
        latents = latent_format.process_in(vae.encode((pixels.movedim(1, -1) + 1) / 2))
        return latents[:, :, 0] if latents.ndim == 5 else latents

    cell = vae.spacial_compression_encode()
    # ComfyUI's VAEs sample their latents, so the directions would differ each time.
    return Space(initialised(lambda: scheme.through(encode, cell), 0), cell)
