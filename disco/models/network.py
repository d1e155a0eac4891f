"""A loaded vision-language model, which encodes each frame once however often it is shown."""

import inspect
import re
from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from accelerate.utils import send_to_device
from PIL import Image
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from disco.models.interface import Question
from disco.models.processors import untiled
from gaussmarker._common import files

REMEMBERED_BYTES = 2**30  # of frames' features, in main memory
# A template that has this switch would otherwise spend the whole answer on thinking.
_TEMPLATE = {"enable_thinking": False}
_SLOT = "the-reply"  # It shows where a template puts one.
_USUAL_OUTPUTS = {"last_hidden_state", "pooler_output", "hidden_states", "attentions"}
_REASONING_MARK = re.compile("think|thought|reason|channel", re.IGNORECASE)


class Unaskable(Exception):
    """The processor refuses a question, such as a caption that spells the model's image token."""


def _turn(role: str, text: str, images: Sequence[Path] = ()) -> dict[str, Any]:
    shown = [{"type": "image", "image": Image.open(image)} for image in images]
    return {"role": role, "content": [*shown, {"type": "text", "text": text}]}


class Network:
    """Call `layers` with the result of the latest `prompts`.

    Args:
        features: Where to keep each frame's features, by the name of its file.
    """

    def __init__(self, processor: Any, layers: Any, features: Path | None) -> None:
        self.processor, self.layers, self._folder = processor, layers, features
        processor.tokenizer.padding_side = "left"
        self._template = {n: v for n, v in _TEMPLATE.items() if n in str(processor.chat_template)}
        # Weights that wait in main memory are on no device, and accelerate fetches them.
        places = (weight.device for weight in layers.parameters() if not weight.is_meta)
        self.device = next(places, torch.device("cpu"))
        self._unwritten = {
            number
            for number, token in processor.tokenizer.added_tokens_decoder.items()
            if token.special and not _REASONING_MARK.search(token.content)
        }
        self._shown: list[Path] = []
        self._remembered: dict[Path, dict[str, Tensor]] = {}
        self._is_plain = True
        self._encode: Any = getattr(layers.base_model, "get_image_features", None)
        if self._encode:
            # `generate` picks the arguments to pass by the signature, which `wraps` keeps.
            layers.base_model.get_image_features = wraps(self._encode)(
                lambda *given, **named: self._recall() or self._encode(*given, **named)
            )

    @property
    def endings(self) -> Tensor:
        """The tokens that end a reply. Some models name the end of a turn in their tokenizer only."""
        given = self.layers.generation_config.eos_token_id, self.processor.tokenizer.eos_token_id
        ids = [torch.tensor(each).reshape(-1) for each in given if each is not None]
        return torch.cat(ids).to(self.device)

    def text(self, tokens: Tensor) -> str:
        """Without special tokens, but for those that part reasoning from the answer."""
        written = [token for token in tokens.tolist() if token not in self._unwritten]
        return self.processor.decode(written, skip_special_tokens=False).strip()

    def prompts(self, questions: Sequence[Question]) -> Any:
        """The model's inputs for a batch, padded on the left."""
        self._shown = [image for question in questions for image in question.images]
        if hasattr(self.layers.base_model, "rope_deltas"):
            self.layers.base_model.rope_deltas = None  # Qwen keeps its last picture's positions.
        return self._inputs(questions)

    def reply_tokens(self, text: str, *, ended: bool) -> Tensor:
        """The tokens (T,) in which the model would give this reply, and then end it if `ended`."""
        template, asked = self.processor.apply_chat_template, [_turn("user", "?")]
        prompt = template(asked, add_generation_prompt=True, **self._template)
        chat = template([*asked, _turn("assistant", _SLOT)], **self._template)
        before, _, after = chat.partition(_SLOT)
        # Gemma 4's prompt opens an empty thought, which a finished chat leaves out.
        lead = before.removeprefix(prompt) if before.startswith(prompt) else ""
        reply = lead + text + (after.rstrip() if ended else "")
        ids = self.processor.tokenizer(reply, add_special_tokens=False)["input_ids"]
        return torch.tensor(ids, device=self.device)

    def _inputs(self, questions: Sequence[Question]) -> Any:
        turns = [[_turn("user", each.prompt, each.images)] for each in questions]
        try:
            return self.processor.apply_chat_template(
                turns,
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True, **untiled(self.processor)},
                **self._template,
            ).to(self.device, self.layers.dtype)
        except ValueError as error:
            raise Unaskable(str(error)) from error

    def _recall(self) -> BaseModelOutputWithPooling | None:
        """What the encoder would give: some families take one tensor, and some a list."""
        found = [self._features_of(image) for image in self._shown if self._is_plain]
        if not self._is_plain:
            return None
        found = send_to_device(found, self.device)
        if "stacked" in found[0]:
            stacked = torch.stack([each["stacked"] for each in found])
            return BaseModelOutputWithPooling(pooler_output=stacked)
        return BaseModelOutputWithPooling(pooler_output=[each["features"] for each in found])

    def _features_of(self, image: Path) -> dict[str, Tensor]:
        kept = self._remembered  # from the least recently shown
        kept[image] = features = kept.pop(image, None) or self._features(image)
        sizes = [sum(tensor.nbytes for tensor in each.values()) for each in kept.values()]
        while sum(sizes) > REMEMBERED_BYTES:
            del kept[next(iter(kept))], sizes[0]
        return features

    def _features(self, image: Path) -> dict[str, Tensor]:
        """One tensor (tokens, width); or none for a model that takes more from its encoder."""
        path = self._folder / f"{image.stem}.safetensors" if self._folder else None
        if path and path.exists():
            return safetensors.torch.load_file(path)
        wanted = inspect.signature(self._encode).parameters
        inputs = self._inputs([Question("", image, 1)])
        with torch.no_grad():
            output = self._encode(**{n: inputs[n] for n in wanted if n in inputs}, return_dict=True)
        is_usual = isinstance(output, BaseModelOutputWithPooling) and set(output) <= _USUAL_OUTPUTS
        if not is_usual or len(output.pooler_output) != 1:
            self._is_plain = False
            return {}
        kind = "stacked" if isinstance(output.pooler_output, Tensor) else "features"
        features = {kind: output.pooler_output[0].contiguous().cpu()}
        if path:
            files.replace(path, safetensors.torch.save(features))
        return features
