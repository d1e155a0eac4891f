"""Draw a batch with the pipeline's own sampler, and mark its noise as it comes."""

from collections.abc import Iterator
from contextlib import nullcontext

from gaussmarker._common.decoding import PictureFile
from gaussmarker.generation.batches import Batch, Generators, one_each, seed_of
from gaussmarker.generation.marking import Marking, Versions
from gaussmarker.issuing.drafts import Draft


def draw(
    versions: Versions,
    batch: Batch,
    size: dict[str, int],
    generator: Generators,
    payload: bytes | None,
    mark: bool,
    own_sampler: bool,
) -> Iterator[Draft]:
    """Yield each image with its mark. `size` holds the height and the width, if they were given."""
    adapter, count = versions.adapter, len(batch.rows)
    generators, requests = one_each(generator, count), batch.requests
    if mark and adapter.edits(batch.options):
        versions.require_second("starts from an image")
    apart = not adapter.takes_batches(batch.options)
    for rows in [range(i, i + 1) for i in range(count)] if apart else [range(count)]:
        own = [generators[i] for i in rows]
        seeds = [
            None if generator is None or each in own[:i] else seed_of(each)
            for i, each in enumerate(own)
        ]
        marking = Marking(versions, payload, [requests[i] for i in rows])
        catcher = marking.listening(fresh=generator is None) if mark else nullcontext()
        options = (batch.rows[rows[0]] if apart else batch.options) | size
        prompts = [batch.prompts[i] for i in rows]
        drawn = adapter.run(prompts, own, options, catcher, own_sampler)
        versions.warn(drawn.warnings)
        if marking.saw_steps and len(set(own)) < len(own):
            seeds = [None] * len(own)  # The images took turns with a generator.
        pictures = [PictureFile(image).decode() for image in drawn.images]
        marks = marking.marks(pictures) if mark else [None] * len(rows)
        for i, picture, each, seed in zip(rows, pictures, marks, seeds, strict=True):
            used = drawn.settings | {"seed": seed}
            yield Draft(picture, each, batch.prompts[i], batch.rows[i], used, batch.parents[i])
