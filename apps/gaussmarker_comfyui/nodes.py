"""The nodes, as ComfyUI lists and runs them. None has an input that could hold a key or a password."""

import itertools
import json
import logging
from pathlib import Path
from typing import Any

import folder_paths
import torch
from PIL import Image
from torch import Tensor

from gaussmarker import FileResult, ImageError, SavedImage, Unmarked, UserError
from gaussmarker._common.parsing import parse_fields, parse_payload
from gaussmarker.issuing.drafts import Terms
from gaussmarker.issuing.formats import FORMATS
from gaussmarker.reports.wording import in_words
from gaussmarker_comfyui.home import Home, folder_in, opened
from gaussmarker_comfyui.origins import origin_of
from gaussmarker_comfyui.sampling import SamplerWrapper
from gaussmarker_comfyui.saving import Saver
from gaussmarker_comfyui.spaces import space_of

NAME = "gaussmarker"
SAMPLER_SAMPLE = "sampler_sample"  # One of `comfy.patcher_extension.WrappersMP`.

log = logging.getLogger(NAME)


def _text(tooltip: str, **more: Any) -> tuple[str, dict[str, Any]]:
    return "STRING", {"default": "", "tooltip": tooltip} | more


def _switch(default: bool, tooltip: str) -> tuple[str, dict[str, Any]]:
    return "BOOLEAN", {"default": default, "tooltip": tooltip}


PAYLOAD = _text("Your own bytes in hexadecimal, if the key carries any. Give both nodes the same.")


def _home() -> Home:
    return opened(folder_in(Path(folder_paths.base_path)))


def _payload(text: str) -> bytes | None:
    return parse_payload(text) if text.strip() else None


def _pictures(images: Tensor) -> list[Image.Image]:
    """From ComfyUI's (B, h, w, channels) in [0, 1]."""
    levels = (255 * images.float().nan_to_num()).round().clamp(0, 255).to("cpu", torch.uint8)
    return [Image.fromarray(each.squeeze(-1).numpy()) for each in levels]


class MarkModel:
    CATEGORY, FUNCTION, RETURN_TYPES = NAME, "mark", ("MODEL",)
    DESCRIPTION = (
        "Marks the noise of every sampler that uses the model. Save with Save Marked Image."
    )

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        vae = (
            "VAE",
            {"tooltip": "Not needed for SD 1.x to 3.5, SDXL, FLUX.1, Z-Image or Qwen-Image."},
        )
        return {"required": {"model": ("MODEL",)}, "optional": {"vae": vae, "payload": PAYLOAD}}

    def mark(self, model: Any, vae: Any = None, payload: str = "") -> tuple[Any]:
        home, own = _home(), _payload(payload)
        home.marker.issuer.pixel_mark("", own, {})  # A wrong payload is refused before sampling.
        wrapper = SamplerWrapper(home, space_of(model, vae, home.marker.key), own)
        marked = model.clone()
        marked.remove_wrappers_with_key(SAMPLER_SAMPLE, NAME)
        marked.add_wrapper_with_key(SAMPLER_SAMPLE, NAME, wrapper)
        return (marked,)


class SaveMarkedImage:
    CATEGORY, FUNCTION, RETURN_TYPES, OUTPUT_NODE = NAME, "save", (), True
    DESCRIPTION = (
        "Checks each image's mark, writes it into the pixels if need be, signs and records."
    )

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        prefix = _text("As in Save Image.", default="ComfyUI")
        optional = {
            "format": (["png", "jpeg", "webp"],),
            "fields": _text("For the record: one NAME=VALUE a line.", multiline=True),
            "payload": PAYLOAD,
            "model_name": _text("The model that the file names. By default it is the sampler's."),
            "top_up": _switch(True, "Write the mark into the pixels where it is faint or missing."),
            "again": _switch(False, "Mark a loaded image that already holds a mark."),
            "keep_prompt": _switch(True, "Keep the prompt in the ledger."),
            "keep_graph": _switch(
                False, "Put the workflow, with its prompts and fields, in a PNG."
            ),
        }
        return {
            "required": {"images": ("IMAGE",), "filename_prefix": prefix},
            "optional": optional,
            "hidden": {"graph": "PROMPT", "extras": "EXTRA_PNGINFO", "node_id": "UNIQUE_ID"},
        }

    def save(
        self,
        images: Tensor,
        filename_prefix: str,
        format: str = "png",
        fields: str = "",
        payload: str = "",
        model_name: str = "",
        top_up: bool = True,
        again: bool = False,
        keep_prompt: bool = True,
        keep_graph: bool = False,
        graph: dict[str, Any] | None = None,
        extras: dict[str, Any] | None = None,
        node_id: str | None = None,
    ) -> dict[str, Any]:
        if keep_graph and format != "png":
            raise UserError("Only a PNG file can hold the graph; choose png, or leave it out.")
        origin, lines = origin_of(graph, node_id), list(filter(str.strip, fields.splitlines()))
        kept = {"prompt": graph, "workflow": (extras or {}).get("workflow")} if keep_graph else {}
        saver = Saver(
            _home(),
            Terms(model_name.strip() or origin.model, parse_fields(lines), format, top_up),
            _payload(payload),
            again,
            origin.prompt if keep_prompt else None,
            _loaded_file(origin.parent),
            {name: json.dumps(value) for name, value in kept.items() if value},
        )
        folder, stem, first, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_output_directory(), images.shape[2], images.shape[1]
        )
        suffix = FORMATS[format].suffixes[0]
        names = (Path(folder, f"{stem}_{number:05}_{suffix}") for number in itertools.count(first))
        outcomes = saver.save(_pictures(images), Path(folder), names)
        saved = [each for each in outcomes if isinstance(each, SavedImage)]
        for each in saved:
            if each.problem:
                log.warning("%s: %s", each.path.name, each.problem)
        errors = [each.error for each in outcomes if isinstance(each, Unmarked)]
        if errors:
            raise UserError(f"{' '.join(errors)} {len(saved)} of {len(outcomes)} were saved.")
        shown = [{"filename": x.path.name, "subfolder": subfolder, "type": "output"} for x in saved]
        marks = [each.as_json() | {"path": each.path.name} for each in saved]
        return {"ui": {"images": shown, "marks": marks}}


def _loaded_file(name: str | None) -> Path | None:
    """ComfyUI lets a graph name any path, and a parent's credentials go into the signed file."""
    if name is None:
        return None
    path = Path(folder_paths.get_annotated_filepath(name)).resolve()
    served = (folder_paths.get_directory_by_type(kind) for kind in ("input", "output", "temp"))
    is_served = any(path.is_relative_to(Path(folder).resolve()) for folder in served)
    return path if is_served and path.is_file() else None


class VerifyImage:
    CATEGORY, FUNCTION, OUTPUT_NODE = NAME, "verify", True
    RETURN_TYPES, RETURN_NAMES = ("BOOLEAN", "STRING", "STRING"), ("marked", "verdict", "json")
    OUTPUT_IS_LIST = True, True, True
    DESCRIPTION = "Looks for your keys' marks in each image. Show the verdict with Preview Any."

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        thorough = _switch(False, "Also search smaller crops and a slight perspective.")
        return {"required": {"images": ("IMAGE",)}, "optional": {"thorough": thorough}}

    @classmethod
    def IS_CHANGED(cls, **_: Any) -> float:
        """The ledger may have changed, so no verdict is taken from ComfyUI's cache."""
        return float("nan")

    def verify(self, images: Tensor, thorough: bool = False) -> dict[str, Any]:
        marked, verdicts, lines = [], [], []
        readings = _home().marker.verify_all(_pictures(images), thorough=thorough)
        for number, reading in enumerate(readings, start=1):
            if isinstance(reading, ImageError):
                raise reading.of(f"image {number}")
            said = [in_words(each) for each in reading.marks]
            marked.append(reading.marked)
            verdicts.append("\n".join(f"{each.headline}. {each.meaning}" for each in said))
            lines.append(json.dumps(FileResult(f"image {number}", reading).as_json()))
        return {"ui": {"text": verdicts, "readings": lines}, "result": (marked, verdicts, lines)}


NODE_CLASS_MAPPINGS = {
    "GaussmarkerMarkModel": MarkModel,
    "GaussmarkerSaveImage": SaveMarkedImage,
    "GaussmarkerVerifyImage": VerifyImage,
}
NODE_DISPLAY_NAME_MAPPINGS = {
    "GaussmarkerMarkModel": "Mark Model",
    "GaussmarkerSaveImage": "Save Marked Image",
    "GaussmarkerVerifyImage": "Verify Image",
}
