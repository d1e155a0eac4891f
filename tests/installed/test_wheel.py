import shlex
import subprocess
from importlib.metadata import distribution, requires
from pathlib import Path

import pytest

import gaussmarker
from tests.installed import belongings

CHECKOUT = Path(__file__).parents[2]
VERIFY = "gaussmarker verify --key my.key --model google/ddpm-cifar10-32"


def test_every_file_of_the_packages_is_installed_outside_the_checkout():
    assert not Path(gaussmarker.__file__).is_relative_to(CHECKOUT)
    places = {
        "gaussmarker": "gaussmarker",
        "disco": "disco",
        "apps/gaussmarker_app": "gaussmarker_app",
        "apps/gaussmarker_comfyui": "gaussmarker_comfyui",
        "data/restorers": "gaussmarker/data/restorers",
    }
    expected = {
        Path(place, file.relative_to(CHECKOUT / source))
        for source, place in places.items()
        for file in (CHECKOUT / source).rglob("*")
        if file.is_file() and file.suffix != ".pyc" and not file.name.startswith(".")
    }
    assert expected - set(map(Path, distribution("gaussmarker").files)) == set()


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("cluster", "image.png --workers 2"),
        ("heic", "photo.heic --json"),
        ("postgres", "image.png --ledger postgresql:///ledger?host=/no/such/folder"),
    ],
)
def test_a_missing_extra_is_named_with_the_command_that_adds_it(give, extra, arguments):
    give(belongings.keys, belongings.images)
    Path("photo.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    done = subprocess.run(shlex.split(f"{VERIFY} {arguments}"), capture_output=True, text=True)
    [first, *_] = [each for each in requires("gaussmarker") if each.endswith(f"== '{extra}'")]
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 2
    assert f"add the {extra} extra with `pip install '{first.partition(';')[0]}'" in said
    assert "Traceback" not in said
