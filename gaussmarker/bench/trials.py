"""Put each scheme's images through an edit or an attack, and turn the readings into a row."""

import timeit
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from PIL.Image import Image

from gaussmarker._common.edits import Edit
from gaussmarker.bench import measures
from gaussmarker.bench.attacks.catalogue import Attack
from gaussmarker.bench.methods import BenchContext, Method, Readings
from gaussmarker.bench.results import Cell, Counts, MethodSummary, Row, Section
from gaussmarker.bench.store import draws_for

PROMISED = 1e-6


@dataclass(frozen=True)
class Entry:
    """A scheme's images, and its readings (marked, unmarked) under each standard edit, clean first."""

    method: Method
    images: list[Image]
    payloads: list[bytes | None]
    standard: list[tuple[Readings, Readings]] = field(default_factory=list)

    @cached_property
    def pooled_threshold(self) -> float:
        """For rows with too few images to have negatives of their own."""
        return measures.threshold(np.concatenate([plain.score for _, plain in self.standard]))

    def mean_recall(self, by: str = "score") -> measures.Figure:
        """Over the distortions, ranked by this field of the readings."""
        ours, others = (
            np.stack([getattr(pair[side], by) for pair in self.standard[1:]]) for side in (0, 1)
        )
        return measures.mean_recall(ours, others)


def _cell(method: Method, read: Readings, threshold: float, **more: Any) -> Cell:
    has_bits = not np.isnan(read.bits).any()
    can_promise = method.inverting.smallest_rate <= PROMISED
    return Cell(
        images=len(read.score),
        recall=measures.share(read.score > threshold),
        promised=measures.share(read.p_value <= PROMISED) if can_promise else None,
        payload=measures.share(read.payload == 1) if has_bits else None,
        wrong_payloads=int((read.payload == -1).sum()),
        bit_accuracy=measures.mean_share(read.bits) if has_bits else None,
        **more,
    )


def _edited(images: Sequence[Image], edit: Edit, name: str) -> list[Image]:
    """Image i of every scheme gets the same random choices."""
    return [edit(image, draws_for("edit", name, index)) for index, image in enumerate(images)]


@dataclass(frozen=True)
class Trials:
    """`samples` gathers a picture of each row, from the first scheme."""

    context: BenchContext
    counts: Counts
    entries: dict[str, Entry]
    unmarked: list[Image]
    samples: dict[str, Image] = field(default_factory=dict)

    def standard(self, section: Section, name: str, edit: Edit, **about: Any) -> Row:
        """All images, against unmarked ones under the same edit. These rows must come first."""
        plain, cells = _edited(self.unmarked, edit, name), {}
        for scheme, entry in self.entries.items():
            edited = _edited(entry.images, edit, name)
            self.samples.setdefault(name, edited[0])
            ours = self.context.read(entry.method, edited, entry.payloads)
            others = self.context.read(entry.method, plain, [None] * len(plain))
            entry.standard.append((ours, others))
            alone = {}
            if not entry.method.detector.key.domain and not np.isnan(ours.ring).any():
                alone["by_bits"] = measures.share(ours.bits > measures.threshold(others.bits))
                alone["by_ring"] = measures.share(ours.ring > measures.threshold(others.ring))
            cells[scheme] = _cell(entry.method, ours, measures.threshold(others.score), **alone)
        return Row(section=section, name=name, cells=cells, **about)

    def brief(self, section: Section, name: str, edit: Edit, **about: Any) -> Row:
        cells = {}
        for scheme, entry in self.entries.items():
            edited = _edited(entry.images[: self.counts.few], edit, name)
            self.samples.setdefault(name, edited[0])
            read = self.context.read(entry.method, edited, entry.payloads[: len(edited)])
            cells[scheme] = _cell(entry.method, read, entry.pooled_threshold)
        return Row(section=section, name=name, cells=cells, **about)

    def check(self) -> Row:
        """Clean images through the long inversion that the paper uses."""
        count, steps, cells = self.counts.checked, self.counts.check_steps, {}
        for scheme, entry in self.entries.items():
            read = partial(self.context.read, entry.method, inversion_steps=steps)
            others = read(self.unmarked[:count], [None] * count)
            ours = read(entry.images[:count], entry.payloads[:count])
            cells[scheme] = _cell(entry.method, ours, measures.threshold(others.score))
        return Row(section="check", name=f"clean, {steps}-step inversion", cells=cells)

    def attacked(self, attack: Attack) -> Row:
        cells = {}
        for scheme, entry in self.entries.items():
            before, after = attack.run(entry.images)
            self.samples.setdefault(f"{attack.aim}: {attack.name}", after[0])
            # Any valid payload on a forgery is a success for the forger.
            sent = entry.payloads[: len(after)] if attack.aim == "removal" else [None] * len(after)
            psnr, ssim = measures.damage(before, after)
            read = self.context.read(entry.method, after, sent)
            cells[scheme] = _cell(entry.method, read, entry.pooled_threshold, psnr=psnr, ssim=ssim)
        return Row(section=attack.aim, name=attack.name, cells=cells)

    def summary(self, entry: Entry) -> MethodSummary:
        clean, plain = entry.standard[0]
        p_values = np.concatenate([others.p_value for _, others in entry.standard])
        noise, _ = self.context.start(None, 1)
        marking = timeit.repeat(partial(entry.method.embed, noise), number=1, repeat=20)
        return MethodSummary(
            reader=entry.method.detector.method,
            mean_recall=entry.mean_recall(),
            negatives=len(p_values),
            false_alarms={f"{rate:g}": int((p_values <= rate).sum()) for rate in (0.01, PROMISED)},
            marking_ms=1e3 * float(np.median(marking)),
            verifying_ms=1e3 * clean.seconds / len(clean.score),
            verifying_unmarked_ms=1e3 * plain.seconds / len(plain.score),
        )
