"""Every attack that the bench runs, as a function from one scheme's images to altered ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.bench.attacks import averaging, spectral, steering
from gaussmarker.bench.attacks.compressors import compressor
from gaussmarker.bench.attacks.reuse import with_new_content
from gaussmarker.bench.methods import BenchContext
from gaussmarker.bench.results import Counts
from gaussmarker.bench.store import digest, draws_for
from gaussmarker.schemes.detector import Detector

REGENERATION_DEPTHS = (0.05, 0.2)
REGENERATION_STEPS = 4
REMOVAL_PSNRS, FORGERY_PSNR = (35, 40, 45), 35
# The pictures that an attacker starts from, and what they become.
Change = tuple[Sequence[Image], Sequence[Image]]


@dataclass(frozen=True)
class Attack:
    name: str
    aim: Literal["removal", "forgery"]
    run: Callable[[Sequence[Image]], Change]


def attacks(
    context: BenchContext,
    counts: Counts,
    unmarked: Sequence[Image],
    autoencoders: Sequence[str],
    detector: Detector,
) -> Iterator[Attack]:
    """Targets are a set's first images. Those that an attacker has collected are its last."""

    def altered(name: str, images: Sequence[Image], change: Callable[[Tensor], Tensor]) -> Change:
        def make() -> list[Image]:
            return to_images(
                torch.cat([change(rows) for rows in to_pixels(images).split(context.batch)])
            )

        return images, context.store.images(digest(name, images=images), make)

    def removal(name: str, change: Callable[[Tensor], Tensor], depends_on: str = "") -> Attack:
        return Attack(
            name, "removal", lambda own: altered(name + depends_on, own[: counts.few], change)
        )

    def regenerate(depth: float, pixels: Tensor) -> Tensor:
        clean = context.adapter.encode(pixels)
        fresh = draws_for("regenerate", float(pixels.sum())).standard_normal(clean.shape, "f4")
        images = context.adapter.resample(clean, torch.from_numpy(fresh), REGENERATION_STEPS, depth)
        return to_pixels(images)

    def average(aim: str, align: bool, own: Sequence[Image]) -> Change:
        known = own[-counts.collected :]
        template = averaging.Template.learn(to_pixels(known), align=align)
        name = digest("average", aim, align, images=known)
        if aim == "removal":
            return altered(name, own[: counts.few], template.remove)
        return altered(name, unmarked[: counts.few], template.forge)

    def each_of(change: Callable[[Image], Image], pixels: Tensor) -> Tensor:
        return to_pixels([change(picture) for picture in to_images(pixels)])

    def steered_to(public: steering.Steerable, count: int, own: Sequence[Image]) -> Change:
        known = own[-count:]
        shared = steering.shared_by(public, known)
        forge = partial(
            steering.forge, public, shared=shared, psnr=FORGERY_PSNR, steps=counts.attack_steps
        )
        name = digest("steered", detector.weights_hash, images=known)
        return altered(name, unmarked[: counts.few], partial(each_of, forge))

    def reuse(own: Sequence[Image]) -> Change:
        inverted = context.inverted(own[: counts.checked], counts.check_steps)[0]
        return [own[0]] * counts.few, context.sample(
            with_new_content(inverted, counts.few, draws_for("reuse"))
        )

    for index, name in enumerate([*autoencoders, None, None][: max(2, len(autoencoders))]):
        found = compressor(index, name, to_pixels(unmarked), counts.compressor_steps, context.store)
        yield removal(*found)
    for depth in REGENERATION_DEPTHS:
        yield removal(f"regeneration from {depth:.0%} of the schedule", partial(regenerate, depth))
    optimise = partial(spectral.decorrelate, steps=counts.attack_steps)
    yield removal(
        "optimised against the spectrum's phases", partial(optimise, view=spectral.phases)
    )
    restorer = getattr(detector, "public_restorer", None)
    if restorer:
        aimed = partial(optimise, view=spectral.through(restorer))
        yield removal("optimised against the pilot's public restorer", aimed, detector.weights_hash)
    if isinstance(detector, steering.Steerable):
        for psnr in REMOVAL_PSNRS:
            remove = partial(steering.remove, detector, psnr=psnr, steps=counts.attack_steps)
            name = f"optimised against every public estimate, at {psnr} dB"
            yield removal(name, partial(each_of, remove), detector.weights_hash)
        for count, source in (1, "one image"), (counts.collected, "an aligned average"):
            yield Attack(
                f"optimised towards {source}", "forgery", partial(steered_to, detector, count)
            )
    aims: tuple[Literal["removal", "forgery"], ...] = "removal", "forgery"
    for aim in aims:
        for align in False, True:
            name = f"average of {counts.collected} images{', aligned' if align else ''}"
            yield Attack(name, aim, partial(average, aim, align))
    yield Attack("one image's inverted noise, reused", "forgery", reuse)
