"""Each scheme's way from pictures to readings, with the restorer that it uses, if any."""

from gaussmarker.diffusion import Source
from gaussmarker.keys import Key
from gaussmarker.readers.paper import PaperReader
from gaussmarker.readers.pilot import PilotReader
from gaussmarker.readers.reader import Finding, Reader, RestorerChoice

__all__ = ["Finding", "PaperReader", "PilotReader", "Reader", "RestorerChoice", "reader_for"]


def reader_for(source: Source, key: Key, restorer: RestorerChoice) -> Reader:
    return (PaperReader if key.scheme == "paper" else PilotReader)(source, key, restorer)
