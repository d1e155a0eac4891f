"""A ComfyUI node that loads the small latent model, whose architecture ComfyUI's loaders do not know.

Only its two networks are diffusers'. ComfyUI's own classes patch, guide, sample, encode and decode.
"""

import comfy.latent_formats
import comfy.model_base
import comfy.model_patcher
import comfy.sd
import comfy.supported_models_base
import torch
from diffusers import StableDiffusionPipeline


class SmallLatent(comfy.latent_formats.LatentFormat):
    pass


class Settings(comfy.supported_models_base.BASE):
    latent_format = SmallLatent


class Denoiser(torch.nn.Module):
    dtype = torch.float32

    def __init__(self, unet):
        super().__init__()
        self.unet = unet

    def forward(self, sample, timestep, context, **_):
        return self.unet(sample, timestep, context).sample


class Autoencoder(torch.nn.Module):
    def __init__(self, vae):
        super().__init__()
        self.vae = vae

    def encode(self, pixels):
        return self.vae.encode(pixels).latent_dist.sample()

    def decode(self, latents):
        return self.vae.decode(latents).sample


class Text:
    def __init__(self, pipe):
        self._pipe = pipe

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        return [[self._pipe.encode_prompt(text, "cpu", 1, False)[0], {}]]


class Loader:
    FUNCTION, RETURN_TYPES = "load", ("MODEL", "CLIP", "VAE")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"ckpt_name": ("STRING", {})}}

    def load(self, ckpt_name):
        pipe, cpu = (
            StableDiffusionPipeline.from_pretrained(ckpt_name).to(torch.float32),
            torch.device("cpu"),
        )
        settings = Settings({"disable_unet_model_creation": True})
        settings.latent_format.scale_factor = pipe.vae.config.scaling_factor
        model = comfy.model_base.BaseModel(settings, comfy.model_base.ModelType.V_PREDICTION, cpu)
        model.diffusion_model = Denoiser(pipe.unet)
        vae = comfy.sd.VAE(sd={})  # It finds no weights, and keeps Stable Diffusion's settings.
        vae.first_stage_model, vae.vae_dtype = Autoencoder(pipe.vae), torch.float32
        vae.device = vae.output_device = cpu
        vae.patcher = comfy.model_patcher.ModelPatcher(vae.first_stage_model, cpu, cpu)
        return comfy.model_patcher.ModelPatcher(model, cpu, cpu), Text(pipe), vae


NODE_CLASS_MAPPINGS = {"SmallLatentLoader": Loader}
