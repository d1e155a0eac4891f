"""The model's own images that a training learns from and is measured on: edited, inverted and kept."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import edits, weights
from gaussmarker._common.conditions import distortions
from gaussmarker._common.devices import batch_size
from gaussmarker._common.pixels import to_pixels
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.pipelines import PipelineAdapter, inversion
from gaussmarker.schemes.augmentation import each_edit
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.inject import inject
from gaussmarker.schemes.paper.inpainting import inpainted

KIND = "shard of edited images"
SHARD = 10

# Images for training are edited at random. The others get the paper's distortions.
Role = Literal["training", "calibration", "held-out"]


@dataclass(frozen=True)
class Edited:
    """Tensors (E, N, C, H, W) on the CPU, of N images under each of E edits.

    Attributes:
        inverted: The full inversion.
        encoded: The inpainted picture, as the model's denoiser sees it.
        noise: What the image was drawn from. In images for training it has moved with the picture.
    """

    inverted: Tensor
    encoded: Tensor
    noise: Tensor


class _Shard(BaseModel):
    model: str
    role: Role
    key_id: str | None
    inversion_steps: int
    first: int
    count: int


def standard_edits(adapter: PipelineAdapter) -> dict[str, edits.Edit]:
    """No edit, and the paper's eight distortions, by name."""
    kinds = distortions(min(adapter.usual_sizes[0]))
    return {"clean": edits.clean()} | {kind.name: kind.make(kind.standard) for kind in kinds}


@dataclass(frozen=True)
class Examples:
    """A model's images, each made once. No two roles or keys share one."""

    adapter: PipelineAdapter
    inversion_steps: int
    context: TrainContext

    @property
    def batch(self) -> int:
        return batch_size(self.adapter.usual_sizes[0], self.adapter.device)

    def edited(self, role: Role, count: int, key: Key | None = None) -> Edited:
        """So many images with a key's mark, or with none."""
        model = self.adapter.weights_hash
        shards = [
            _Shard(
                model=model,
                role=role,
                key_id=key.id if key else None,
                inversion_steps=self.inversion_steps,
                first=first,
                count=min(SHARD, count - first),
            )
            for first in range(0, count, SHARD)
        ]
        title = f"Generating {'marked' if key else 'unmarked'} {role} images"
        parts = [self._stored(each, key) for each in self.context.track(shards, title, len(shards))]
        return Edited(**{name: torch.cat([part[name] for part in parts], 1) for name in parts[0]})

    def _stored(self, shard: _Shard, key: Key | None) -> dict[str, Tensor]:
        digest = hashlib.sha256(shard.model_dump_json().encode()).digest()
        path = self.context.folder / f"edited-{digest[:8].hex()}.safetensors"
        if not path.exists():
            made = self._made(shard, key, np.random.default_rng(list(digest)))
            weights.save(path, KIND, shard, vars(made))
        return weights.load(path, KIND, _Shard)[1]

    def _made(self, shard: _Shard, key: Key | None, draws: np.random.Generator) -> Edited:
        adapter, steps = self.adapter, self.inversion_steps
        noise = torch.from_numpy(draws.standard_normal((shard.count, *adapter.noise_shape()), "f4"))
        if key:
            noise = inject(noise, key, None).noise
        images = [image for rows in noise.split(self.batch) for image in adapter.sample(rows, None)]
        if shard.role == "training":
            versions = each_edit(to_pixels(images), noise, draws)
        else:
            versions = (
                (to_pixels([edit(image, draws) for image in images]), noise)
                for edit in standard_edits(adapter).values()
            )

        def in_batches(work: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
            return torch.cat([work(rows).cpu() for rows in pixels.split(self.batch)])

        inverted, encoded, moved = [], [], []
        for pixels, its_noise in versions:
            inverted.append(in_batches(lambda x: inversion.invert_fully(adapter, x, steps), pixels))
            encoded.append(in_batches(lambda x: adapter.encode(inpainted(x)), pixels))
            moved.append(its_noise)
        return Edited(torch.stack(inverted), torch.stack(encoded), torch.stack(moved))
