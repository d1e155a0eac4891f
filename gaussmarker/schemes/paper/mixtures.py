"""The default training of a key's restorer: on faint maps, mixed into real unmarked inversions.

The published training flips bits independently, which a short inversion does not do, and its only
lesson is the mended map. Here the restorer also names the map's angle, which teaches it the map's
rotations much sooner.
"""

import math

import kornia
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker._common.train_loop import Schedule, TrainContext, fit
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.contrast import TINY, blurred, detail, normalised
from gaussmarker.schemes.paper.inject import write_ring
from gaussmarker.schemes.paper.material import Material, material_for
from gaussmarker.schemes.paper.network import ANGLES, GatedRestorer
from gaussmarker.schemes.paper.read import bit_accuracy
from gaussmarker.schemes.paper.sign_maps import MAX_ZOOM, SignTrainConfig
from gaussmarker.schemes.paper.trained import PaperCard, PaperRestorer

DEFAULTS = SignTrainConfig(width=16, steps=6000, learning_rate=4e-3, angle=90, easing=0.15)
# A map's amplitude against the inversion's, and how many times stronger it is at the first step.
STRENGTHS, HEAD_START = (0.1, 0.4), 5
# How much worse it is to mend another map into the key's than to leave the key's as it is.
FALSE_MENDING_COST = 8


def _uniform(low: float, high: float, count: int, generator: torch.Generator) -> Tensor:
    return low + (high - low) * torch.rand(count, 1, 1, 1, generator=generator)


def _of_unit_power(values: Tensor) -> Tensor:
    return values * (values.square().mean((1, 2, 3), keepdim=True) + TINY).rsqrt()


def _moved(maps: Tensor, angle: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Maps (B, C, H, W) rotated, cropped anywhere, both or neither; and their angles in degrees."""
    turn, zoom, turned, zoomed = torch.rand(4, len(maps), generator=generator)
    angles = angle * (2 * turn - 1) * (turned < 0.65)
    growth = ((MAX_ZOOM - 1) * zoom * (zoomed < 0.5))[:, None]
    spare = growth * torch.tensor([maps.shape[3], maps.shape[2]])
    shifts = spare * (torch.rand(len(maps), 2, generator=generator) - 0.5)
    return kornia.geometry.Affine(angles, shifts, (1 + growth).expand(-1, 2))(maps), angles


def _softened(maps: Tensor, generator: torch.Generator) -> Tensor:
    """Editing costs a map its finest detail, and its channels' differences more than their mean."""
    soft = blurred(maps, _uniform(0.3, 1, len(maps), generator))
    mean = soft.mean(1, keepdim=True)
    return detail(mean + blurred(soft - mean, _uniform(0.3, 1.5, len(maps), generator)))


def _rearranged(noise: Tensor, generator: torch.Generator) -> Tensor:
    """Noise (B, C, H, W) flipped, with its channels shuffled, and mostly rolled."""
    flips, rolled, down, across = torch.randint(1 << 16, (4,), generator=generator).tolist()
    noise = noise[:, torch.randperm(noise.shape[1], generator=generator)]
    noise = noise.flip([[], [2], [3], [2, 3]][flips % 4])
    return noise.roll((down, across), (2, 3)) if rolled % 4 else noise


def _backgrounds(unmarked: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Blends of two normalised inversions and white noise.

    They must vary widely: a restorer that knows them by heart is too bold with new images.
    """
    pairs = unmarked[torch.randint(len(unmarked), (2, count), generator=generator)]
    first, second = (_rearranged(each, generator) for each in pairs)
    share = _uniform(0, 2 * math.pi, count, generator)
    real = share.cos() * first + share.sin() * second
    white = _uniform(-3, 0.7, count, generator).exp() * torch.randn(real.shape, generator=generator)
    return _of_unit_power(real + white)


def mixtures(
    material: Material,
    unmarked: Tensor,
    ours: Tensor,
    angle: float,
    hardness: float,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """Imitations (B, C, H, W) of edited images' normalised inversions, and their angles (B,).

    Rows where `ours` (B,) is true hold the key's map. The rest hold other keys' maps.
    """
    count = len(ours)
    maps = torch.randn(count, *unmarked.shape[1:], generator=generator).sign()
    maps[ours] = write_ring(material.sign_map[None] * 2.0 - 1, material)
    maps, angles = _moved(maps, angle, generator)
    strengths = _uniform(*STRENGTHS, count, generator) * (HEAD_START - (HEAD_START - 1) * hardness)
    faint = strengths * _of_unit_power(_softened(maps, generator))
    return normalised(_backgrounds(unmarked, count, generator) + faint), angles


def _angle_classes(angles: Tensor, ours: Tensor) -> Tensor:
    """Soft labels (B, ANGLES + 1). The last class is for any other map."""
    apart = angles.deg2rad()[:, None] - torch.arange(ANGLES) * (2 * math.pi / ANGLES)
    near = ((ANGLES / 4) ** 2 * apart.cos()).softmax(1)
    return torch.cat([near * ours[:, None], ~ours[:, None]], dim=1)


class _Lessons(nn.Module):
    """Names every row's angle. It mends only the first few, since decoding is most of the work."""

    def __init__(self, restorer: GatedRestorer, mended: int) -> None:
        super().__init__()
        self.restorer, self.mended = restorer, mended

    def forward(self, inputs: Tensor) -> Tensor:
        levels = self.restorer.encode(inputs)
        cells = self.restorer.decode([level[: self.mended] for level in levels])
        return torch.cat([F.pad(self.restorer.angles(levels), (0, 1)).flatten(), cells.flatten()])


def train_gated_restorer(
    key: Key, unmarked: Tensor, config: SignTrainConfig, device: torch.device, context: TrainContext
) -> PaperRestorer:
    """Train on the inverted noise (N, C, H, W) of a model's unmarked, edited images."""
    _, channels, height, width = unmarked.shape
    card = PaperCard(key_id=key.id, shape=(channels, height, width), width=config.width)
    material, backgrounds = material_for(key, card.shape, unmarked.device), normalised(unmarked)
    network = card.build(config.seed, gated=True).to(device)
    assert isinstance(network, GatedRestorer)
    rows, mended = torch.arange(config.batch), max(2, config.batch // 4)
    ours = (rows % 2 == 0) | (rows >= 2 * mended)
    costs = torch.where(ours[:mended], 1.0, FALSE_MENDING_COST)[:, None].to(device)
    labels = config.batch * (ANGLES + 1)

    def batch_at(step: int) -> tuple[Tensor, Tensor]:
        draws, hardness = config.generator(step + 1), config.hardness(step)
        inputs, angles = mixtures(material, backgrounds, ours, config.angle, hardness, draws)
        signs = torch.where(ours.view(-1, 1, 1, 1), material.sign_map, inputs > 0)[:mended]
        targets = torch.cat([_angle_classes(angles, ours).flatten(), signs.flatten()])
        return inputs.to(device), targets.to(device)

    def loss(outputs: Tensor, targets: Tensor) -> Tensor:
        named, angles = (each[:labels].view(config.batch, -1) for each in (outputs, targets))
        cells, signs = (each[labels:].view(mended, -1) for each in (outputs, targets))
        mending = F.binary_cross_entropy_with_logits(cells, signs, costs / costs.mean())
        return F.cross_entropy(named, angles) + mending

    def validate() -> str:
        half = torch.arange(128) % 2 == 0
        inputs, _ = mixtures(material, backgrounds, half, config.angle, 1, config.generator(0))
        signs = torch.cat([network(part.to(device)) > 0 for part in inputs.split(config.batch)])
        accuracy = bit_accuracy(signs.cpu(), material)
        own, other = accuracy[half].mean(), accuracy[~half].mean()
        return f"bit accuracy {own:.3f} on the key's faint maps, {other:.3f} on other keys'"

    seen = weights.checksum("", {"noise": unmarked})
    recipe = {"key": key.id, "shape": list(card.shape), "inversions": seen}
    fit(
        _Lessons(network, mended),
        Schedule(config.steps, config.learning_rate, warm_up=30, cooling=0.5),
        batch_at=batch_at,
        loss=loss,
        validate=validate,
        recipe=recipe | config.model_dump(),
        context=context,
    )
    return PaperRestorer(card, network)
