"""From users' images to readings, in batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from PIL.Image import Image

from gaussmarker.diffusion import Source
from gaussmarker.errors import ImageError
from gaussmarker.images import ImageSource, read_image
from gaussmarker.keys import Key
from gaussmarker.noise import false_positive_rate
from gaussmarker.readers import RestorerChoice, reader_for
from gaussmarker.schemes.results import Reading, Size


class Verifier:
    def __init__(self, source: Source, key: Key, restorer: RestorerChoice) -> None:
        self._key, self._reader = key, reader_for(source, key, restorer)

    def verify_all(
        self, images: Iterable[ImageSource], fpr: float | None, sizes: Sequence[Size], only: bool
    ) -> Iterator[Reading | ImageError]:
        rate = false_positive_rate(fpr, self._key)
        opened = map(self._open, images)
        while batch := list(islice(opened, 16)):
            pictures = [item for item in batch if isinstance(item, Image)]
            estimates = iter(self._reader.estimate(pictures) if pictures else [])
            for item in batch:
                if isinstance(item, ImageError):
                    yield item
                else:
                    yield self._reader.read(next(estimates), rate)

    def _open(self, source: ImageSource) -> Image | ImageError:
        try:
            return self._reader.fit(read_image(source))
        except ImageError as error:
            return error
