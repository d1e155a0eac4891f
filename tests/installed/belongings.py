"""What the manual takes its reader to have. Each function puts its files in the current folder.

A folder that is named like a model on the Hub is loaded in its place. That is how a tiny untrained
model stands in where an example would otherwise take minutes, or download gigabytes.
"""

import os
import shutil
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from matplotlib.cbook import get_sample_data
from peft import LoraConfig, get_peft_model_state_dict
from PIL import Image

from disco import extract_frames
from disco.films import render_film
from gaussmarker import Key, Ledger, Marker, generate_files
from gaussmarker.schemes.paper.network import SignRestorer
from tests.disco.architectures import llava, saved
from tests.ledger.samples import record
from tests.linear import KEY, comfyui_file
from tests.pipelines.tiny import tiny
from tests.schemes.paper.authors import authors_fields
from tests.schemes.tiny import tiny_pipeline
from tests.support import DDPM, LATENT, gaussian
from tests.video.footage import film


def make_in(folder, maker):
    os.chdir(folder)
    torch.manual_seed(0)
    maker()


def keys():
    KEY.save("my.key")
    KEY.save("old.key")
    Key.generate().save("new.key")


def images():
    list(generate_files(Marker.from_pretrained(DDPM, KEY), "images", 2, seed=0))
    shutil.copy("images/image-00001.png", "image.png")
    shutil.copytree("images", "archive")


def pictures():
    os.mkdir("pictures")
    shutil.copy(get_sample_data("grace_hopper.jpg", False), "pictures/portrait.jpg")


def clip():
    scene = Image.open(get_sample_data("grace_hopper.jpg", False))
    film("clip.mp4", [scene.crop((left, 100, left + 480, 460)) for left in range(6)])


def photographs():
    os.mkdir("photographs")
    for name in "grace_hopper.jpg", "logo2.png":
        shutil.copy(get_sample_data(name, False), "photographs")


def ledger():
    with Ledger("ledger.db", create=True) as opened:
        fox = record(0, id="8f3a" * 8, prompt="a red fox", fields={"customer": "17"})
        opened.add([fox, record(1, id="77c0" * 8)])


def comfyui_output():
    os.makedirs("ComfyUI/output")
    os.mkdir("downloaded")
    for seed, name in enumerate(["cat", "dog"], 1):
        comfyui_file(f"ComfyUI/output/{name}.png", seed)
    Image.open("ComfyUI/output/cat.png").save("downloaded/cat.jpg")


def authors_key_files():
    torch.save(authors_fields(), "w1.pth")
    torch.save(torch.fft.fft2(gaussian(1, 4, 64, 64)), "w2.pth")
    torch.save(SignRestorer(4, 4).state_dict(), "gnr.pth")


def films():
    for name in "film.mp4", "film.mkv":
        render_film(Path(name), seed=1, seconds=1, credits=False)


def works():
    """Four, which are the fewest that an experiment takes, with two scenes each."""
    rows = ["title,source"]
    for seed in range(4):
        film = render_film(Path(f"{seed}.mp4"), seed=seed, seconds=40, credits=False)
        extract_frames(f"{seed}.mp4", f"frames-{seed}", scenes=2, shots=1)
        rows.append(f"{film.title},frames-{seed}")
    Path("works.csv").write_text("\n".join(rows))


def small_latent():
    shutil.copytree(LATENT, "data/small-latent")
    shutil.copytree(LATENT, "my-pipeline")


def tiny_ddpm():
    tiny_pipeline().save_pretrained(DDPM)
    AutoencoderKL(block_out_channels=(4,), norm_num_groups=2).save_pretrained("vae")


def tiny_sdxl():
    pipe = tiny("sdxl")
    pipe.save_pretrained("stabilityai/stable-diffusion-xl-base-1.0")
    pipe.unet.add_adapter(LoraConfig(r=2, target_modules=["to_v"]))
    layers = get_peft_model_state_dict(pipe.unet)
    pipe.save_lora_weights(".", unet_lora_layers=layers, weight_name="style.safetensors")
    Path("prompts.txt").write_text("a red fox\n")


def tiny_vlms():
    saved(llava, "HuggingFaceTB/SmolVLM-256M-Instruct")
    saved(llava, "my-vlm")
