"""Stable Diffusion 1.x, 2.x and XL: a UNet that predicts the noise, or v = a * noise - s * clean."""

from typing import Any

import torch
from torch import Tensor

from gaussmarker.pipelines import samplers
from gaussmarker.pipelines.latent import LatentAdapter, Level, NotInvertibleError
from gaussmarker.pipelines.locking import Embedding, TextEncoderLoader
from gaussmarker.pipelines.widening import fit_to_run


class UNetAdapter(LatentAdapter):
    denoiser_name = "unet"

    def __init__(self, pipe: Any, origin: TextEncoderLoader | None = None) -> None:
        super().__init__(pipe, origin)
        config = pipe.scheduler.config
        if "beta_end" not in config or config.prediction_type not in ("epsilon", "v_prediction"):
            raise NotInvertibleError(
                f"its {type(pipe.scheduler).__name__} has no DDPM schedule that predicts epsilon or v"
            )

    @property
    def size_step(self) -> int:
        return max(8, self.cell_pixels)

    @property
    def _is_distilled(self) -> bool:
        return super()._is_distilled or self._denoiser.config.time_cond_proj_dim is not None

    def _signal_shares(self) -> Tensor:
        return samplers.converted(self._pipe.scheduler, "DDIMScheduler").alphas_cumprod

    def _split(self, sample: Tensor, level: Level, text: Embedding) -> tuple[Tensor, Tensor]:
        timestep, a, s = level
        conditions = self._conditions(sample, text)
        output = self._denoiser(self.pack(sample), timestep, **conditions, return_dict=False)[0]
        output = output.float()
        if self._pipe.scheduler.config.prediction_type == "epsilon":
            return (sample - s * output) / a, output
        return a * sample - s * output, s * sample + a * output

    def _conditions(self, sample: Tensor, text: Embedding) -> dict[str, Any]:
        return {"encoder_hidden_states": text["tokens"]}


class StableDiffusion(UNetAdapter):
    aspects = ((1.5, 1), (1, 1.5))

    def _embed_empty_prompt(self) -> Embedding:
        tokens, _ = self._pipe.encode_prompt("", self.device, 1, do_classifier_free_guidance=False)
        return {"tokens": tokens}


class StableDiffusionXL(UNetAdapter):
    def _embed_empty_prompt(self) -> Embedding:
        tokens, _, pooled, _ = self._pipe.encode_prompt("", do_classifier_free_guidance=False)
        return {"tokens": tokens, "pooled": pooled}

    def _conditions(self, sample: Tensor, text: Embedding) -> dict[str, Any]:
        size = [side * self.cell_pixels for side in sample.shape[2:]]
        # The original size, the crop's corner and the target size.
        sizes = text["pooled"].new_tensor([[*size, 0, 0, *size]] * len(sample))
        added = {"text_embeds": text["pooled"], "time_ids": sizes}
        return super()._conditions(sample, text) | {"added_cond_kwargs": added}

    def _latent_scale(self) -> tuple[Tensor | float, Tensor | float]:
        config = self._pipe.vae.config
        spread = config.get("latents_mean"), config.get("latents_std")
        if None in spread:
            return super()._latent_scale()
        mean, deviation = torch.tensor(spread, device=self.device)[:, :, None, None]
        return config.scaling_factor / deviation, mean

    def _vae(self) -> Any:
        return fit_to_run(self._pipe.vae, self.device)
