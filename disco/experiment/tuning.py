"""LoRA on the text model. Each pass leaves an adapter, and a training resumes from the last."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import peft
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from disco.experiment.dataset import Example, TrainingSet
from disco.models.decoding import UNSCORED, padded, sight_of, token_losses
from disco.models.network import Network
from gaussmarker._common import weights
from gaussmarker._common.progress import Track
from gaussmarker._common.weights import initialised
from gaussmarker.errors import UserError

KIND = "LoRA checkpoint"
RANK = 16
WARM_UP_STEPS = 10


class _Checkpoint(BaseModel):
    passes: int


def adapter_path(folder: Path, passes: int) -> Path:
    return folder / "adapters" / str(passes)


def _loss(network: Network, examples: Sequence[Example]) -> Tensor:
    """The mean −ln p of the replies' tokens."""
    replies = padded([network.reply_tokens(each.reply, ended=each.ended) for each in examples])
    inputs, scored = network.prompts([each.question for each in examples]), replies != UNSCORED
    length = inputs["input_ids"].shape[1]
    following = {"input_ids": replies.clamp(min=0), "attention_mask": scored.long()}
    following |= sight_of(replies, inputs)
    for name, tensor in inputs.items():
        # Any other input with a value for each token is one of token types, where text is 0.
        if name in following or tensor.shape == (len(examples), length):
            inputs[name] = torch.cat([tensor, following.get(name, torch.zeros_like(replies))], 1)
    logits = network.layers(**inputs, use_cache=False, logits_to_keep=replies.shape[1] + 1).logits
    return token_losses(logits[:, :-1], replies).sum() / scored.sum()


def _with_lora(layers: Any, seed: int) -> Any:
    text = set(layers.get_decoder().modules())
    names = [
        n for n, part in layers.named_modules() if isinstance(part, nn.Linear) and part in text
    ]
    config = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=names)
    return initialised(lambda: peft.get_peft_model(layers, config), seed)


def tune(
    network: Network,
    dataset: TrainingSet,
    folder: Path,
    *,
    passes: int,
    learning_rate: float,
    track: Track,
    report: Callable[[str], None],
) -> None:
    """The rate is constant, so the adapter after a few passes is that of a shorter training."""
    tuned = _with_lora(network.layers, dataset.seed)
    lora = {name: tensor for name, tensor in tuned.named_parameters() if tensor.requires_grad}
    optimiser = torch.optim.Adam(lora.values(), learning_rate, betas=(0.9, 0.99))
    checkpoint, done = folder / "checkpoint.safetensors", 0
    if checkpoint.exists():
        saved, tensors = weights.load(checkpoint, KIND, _Checkpoint)
        tuned.load_state_dict(weights.under("lora", tensors), strict=False)
        weights.restore_optimiser(optimiser, tensors)
        done = saved.passes
    for number in range(done + 1, passes + 1):
        steps, titles = list(dataset.steps(number)), []
        for step, batches in enumerate(track(steps, f"Pass {number} of {passes}", len(steps)), 1):
            warmth = min(1, ((number - 1) * len(steps) + step) / WARM_UP_STEPS)
            optimiser.param_groups[0]["lr"] = warmth * learning_rate
            optimiser.zero_grad()
            for batch in batches:
                loss = _loss(network, batch)
                loss.backward()
                titles += [loss.item()] if batch is batches[0] else []
            if not nn.utils.clip_grad_norm_(lora.values(), 1).isfinite():
                raise UserError("Training diverged; use a lower --learning-rate in a new folder.")
            optimiser.step()
        staged = adapter_path(folder, number).with_suffix(".part")
        if not adapter_path(folder, number).exists():
            tuned.save_pretrained(staged, save_embedding_layers=False)
            staged.rename(adapter_path(folder, number))
        tensors = weights.prefixed("lora", lora) | weights.of_optimiser(optimiser)
        weights.save(checkpoint, KIND, _Checkpoint(passes=number), tensors)
        report(f"Pass {number} of {passes}: a loss of {fmean(titles):.3f} on members' titles.")
