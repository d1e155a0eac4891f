import pytest

from gaussmarker import Marker
from gaussmarker.diffusion import load_pipeline
from tests.support import DDPM, key_number, seeded


@pytest.fixture(scope="session")
def pipe():
    return load_pipeline(DDPM)


@pytest.fixture(scope="session")
def marker(pipe):
    return Marker(pipe, key_number(0))


@pytest.fixture(scope="session")
def made(marker):
    return marker.generate(batch_size=3, generator=seeded(0))
