"""What Stable Diffusion's own VAE adds for its 512×512 picture, and how good its directions are.

python -m benchmarks.real_pictures.second_look PICTURES

Each z is the correlation of an estimate with the picture's true field, over a band of frequencies.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from torch import Tensor

from benchmarks.real_pictures import fit
from gaussmarker._common import edits, terminal
from gaussmarker._common.pixels import to_pixels
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, PLANES
from gaussmarker.schemes.pilot.v2.noise import directions
from gaussmarker.schemes.pilot.v2.noise.projection import on_grid, project
from gaussmarker.schemes.pilot.v2.reading import views
from gaussmarker.schemes.whiten import whiten_keenly

AUTOENCODER, SIZE, CELLS = "stabilityai/sd-vae-ft-mse", (512, 512), 64
BANDS = INNER_BAND, (INNER_BAND[1], GRID // 2)
EDITS = {"none": edits.clean(), "JPEG 50": edits.compress("JPEG", 50)}


def z_score(estimate: Tensor, field: Tensor, band: tuple[int, int]) -> float:
    frequency = torch.fft.fftfreq(GRID, 1 / GRID)
    radius = torch.hypot(frequency[:, None], frequency)
    inside = (radius >= band[0]) & (radius < band[1])
    seen, true = (torch.fft.fft2(each, norm="ortho")[:, inside] for each in (estimate, field))
    return float((seen * true.conj()).real.sum() / seen.norm())


@torch.no_grad()
def main(folder: Path) -> None:
    terminal.quieten_libraries()
    vae = AutoencoderKL.from_pretrained(AUTOENCODER, use_safetensors=True)

    def encode(pixels: torch.Tensor) -> torch.Tensor:
        return vae.encode(pixels).latent_dist.mode()

    pictures = [each for each in fit.usable_pictures(folder) if each.space == "sd"]
    derived, fitted = directions.from_autoencoder(encode, 8), fit.directions_from(pictures)["sd"]
    cosine = (derived * fitted).sum(0).min()
    print(f"The VAE's directions have a cosine of {cosine:.3f} or more with those from real noise.")
    rows = []
    for picture in (each for each in pictures if each.image.size == SIZE):
        field = project(picture.noise, derived)
        for name, edit in EDITS.items():
            image = edit(picture.image, np.random.default_rng(0))
            white = views.observe(views.scaled_for_reading(image))[PLANES:]
            latents = whiten_keenly(encode(to_pixels([image]))[0], directions.LATENT_FLOOR)
            looks = {
                "pixels": on_grid(views.lowpass(white, CELLS, CELLS)),
                "VAE": project(latents, derived),
            }
            for look, estimate in looks.items():
                scores = (f"{z_score(estimate, field, band):.1f}" for band in BANDS)
                rows.append([picture.path.name, name, look, *scores])
    terminal.print_table(["Picture", "Edit", "Read from", "z, inner band", "z, beyond it"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
