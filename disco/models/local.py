"""Models that run in this process, through transformers."""

import copy
import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from PIL import Image

from disco.models.interface import Question, Reply
from gaussmarker.devices import best_device, best_dtype
from gaussmarker.errors import ModelError


class EncodeOnce:
    """A vision encoder's `forward` that remembers its result for the frame being asked about."""

    def __init__(self, forward: Callable[..., Any]) -> None:
        self._forward, self._result = forward, None
        self._frame: Path | None = None

    def show(self, frame: Path) -> None:
        if frame != self._frame:
            self._frame, self._result = frame, None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._result is None:
            self._result = self._forward(*arguments, **keywords)
        return copy.copy(self._result)  # Callers set fields on it.


def _folder_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".json", ".jinja"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class LocalModel:
    """The weights load at the first question, so a finished run or a dry one never loads them."""

    destination = None
    concurrent = False

    def __init__(self, name: str) -> None:
        self.name = name
        self._device = best_device()
        self._dtype = best_dtype(self._device)
        try:
            if Path(name).is_dir():
                self._revision, weights = None, _folder_hash(Path(name))
            else:
                cached = try_to_load_from_cache(name, "config.json")
                found = cached if isinstance(cached, str) else hf_hub_download(name, "config.json")
                self._revision = weights = Path(found).parent.name
            config = transformers.AutoConfig.from_pretrained(
                name, revision=self._revision, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ModelError(
                f"Cannot find a transformers model at {name}; give a folder that holds "
                "config.json, or a Hub name that this machine can reach."
            ) from error
        if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise ModelError(f"{name} does not answer about images; use a vision-language model.")
        self.identity = {
            "provider": "hf",
            "name": name,
            "weights": weights,
            "precision": f"{self._dtype} on {self._device.type}",
            "image_splitting": "off",
        }

    @cached_property
    def _loaded(self) -> tuple[Any, Any, EncodeOnce]:
        source = {"revision": self._revision, "trust_remote_code": False}
        try:
            processor = transformers.AutoProcessor.from_pretrained(self.name, **source)
            network = transformers.AutoModelForImageTextToText.from_pretrained(
                self.name,
                dtype=self._dtype,
                use_safetensors=True,
                device_map=self._device,
                **source,
            )
        except (OSError, ValueError, ImportError) as error:
            cause = " ".join(str(error).split()).split(". ")[0]
            raise ModelError(
                f"Cannot load {self.name} ({cause}); mend that and run again."
            ) from error
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False  # Tiles cost ten times as much.
        encoder = network.get_encoder("image")
        once = EncodeOnce(encoder.forward)
        if encoder is not network:
            encoder.forward = once
        return processor, network, once

    def ask(self, question: Question) -> Reply:
        processor, network, encoder = self._loaded
        content: list[dict[str, Any]] = [{"type": "text", "text": question.prompt}]
        if question.image:
            encoder.show(question.image)
            content.insert(0, {"type": "image", "image": Image.open(question.image)})
        try:
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            ).to(self._device, self._dtype)
        except ValueError as error:  # Such as a caption that spells the model's image token.
            return Reply("", "failed", str(error))
        # One token more than allowed tells an answer that just fits from one that was cut off.
        output = network.generate(**inputs, do_sample=False, max_new_tokens=question.max_tokens + 1)
        tokens: torch.Tensor = output[0, inputs["input_ids"].shape[1] :]
        text = processor.decode(tokens[: question.max_tokens], skip_special_tokens=True).strip()
        return Reply(text, "cut_off" if len(tokens) > question.max_tokens else "answered")
