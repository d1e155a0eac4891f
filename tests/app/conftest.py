import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks import negatives
from gaussmarker import Ledger, Marker
from gaussmarker._common import edits
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from tests import transplants
from tests.app.servers import FIELDS, LOGIN, PATIENCE, restartable, running
from tests.app.vlms import MODELS_FILE, served_models
from tests.support import DDPM, LATENT, key_number, seeded

BROWSERS = "chromium", "chromium-browser", "google-chrome"


@pytest.fixture(scope="package")
def held(pipe, tmp_path_factory):
    """A data folder with three real DDPM images on record, and a file for each kind of verdict."""
    folder = tmp_path_factory.mktemp("held")
    data, keys = folder / "data", [key_number(0), key_number(1, scheme="paper")]
    for key in keys:
        key.save(data / f"{key.scheme}.key")
    with Ledger(data / "ledger.db", create=True) as ledger:
        marker = Marker(pipe, keys[0], ledger=ledger)
        made = marker.generate(batch_size=3, generator=seeded(0), fields=FIELDS)
        ledger.delete([made.records[2].id])  # Blurred, it has only its pilot to show.
    cover = negatives.photo_patches(1, 32, np.random.default_rng(0))
    restorer = Restorer.load(shipped(DDPM), torch.device("cpu"))
    pictures = {
        "first": made.images[0],
        "second": made.images[1],
        "trace": edits.blur(1.3)(made.images[2], np.random.default_rng(0)),
        "moved": transplants.imprinted(restorer, made.images[:1], list(cover))[0],
        "photograph": Image.fromarray(skimage.data.chelsea()),
    }
    paths = {name: folder / f"{name}.png" for name in [*pictures, "damaged", "oversized"]}
    for name, picture in pictures.items():
        picture.save(paths[name])
    paths["damaged"].write_bytes(made.files[0][:900])
    paths["oversized"].write_bytes(made.files[0] + bytes(1_000_000))
    return SimpleNamespace(data=data, keys=keys, records=made.records[:2], **paths)


@pytest.fixture(scope="package")
def endpoint():
    with served_models() as server:
        yield server


@pytest.fixture(scope="package")
def app(held, endpoint, tmp_path_factory):
    """On the default diffusion model."""
    folder = tmp_path_factory.mktemp("app")
    (folder / "models.toml").write_text(MODELS_FILE.format(url=endpoint.url))
    with restartable(
        folder,
        *("--vlms", folder / "models.toml"),
        *("--data", held.data, "--image-mb", 1, "--base-url", endpoint.url),
        *("--vlm", "openai:scripted", "--vlm", "hf:HuggingFaceTB/SmolVLM-256M-Instruct"),
    ) as server:
        yield server


@pytest.fixture(scope="package")
def public(held, tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    with running(
        folder,
        *("--public", "--rate", 5, "--image-mb", 1, "--data", folder / "data"),
        *("--key", held.data / "pilot.key", "--ledger", held.data / "ledger.db"),
    ) as server:
        yield server


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """Behind a login, on a model that takes prompts, with a data folder that is yet to be made."""
    folder = tmp_path_factory.mktemp("guarded")
    with running(
        folder,
        *("--user", LOGIN[0], "--model", LATENT, "--steps", 8, "--data", folder / "data"),
        GAUSSMARKER_APP_PASSWORD=LOGIN[1],
    ) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it ends with each module."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        pytest.skip(f"no browser is on the PATH; install one of {', '.join(BROWSERS)}")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A new visitor. No markup from a user or a model may have run by the end."""
    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        yield page
        assert page.evaluate("window.injected") is None
