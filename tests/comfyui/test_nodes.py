"""The nodes, around stand-ins for ComfyUI."""

import importlib
import json
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from gaussmarker import KeyFileError, ModelError, UserError, detect
from gaussmarker.credentials import create_test_chain
from gaussmarker_comfyui.influence import drawing_from
from gaussmarker_comfyui.origins import Origin, origin_of
from tests.comfyui.stand_ins import Model, Sampler, folder_paths, noise, renoising, steady
from tests.linear import KEY, marked, painted
from tests.support import key_number

CHECKOUT = Path(__file__).parents[2]
PACK = CHECKOUT / "apps" / "gaussmarker_comfyui"
WORKFLOW = json.loads((PACK / "workflow.json").read_text())


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "gaussmarker-keys").mkdir()
    KEY.save(folder / "current.key")
    return folder


@pytest.fixture
def nodes(tmp_path, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "folder_paths", folder_paths(tmp_path))
    monkeypatch.delitem(sys.modules, "gaussmarker_comfyui.nodes", raising=False)
    return importlib.import_module("gaussmarker_comfyui.nodes")


@pytest.fixture
def model(nodes):
    return nodes.MarkModel().mark(Model())[0]


def photo():
    return Image.fromarray(skimage.data.astronaut()).resize((384, 384))


def batch(*pictures):
    return torch.from_numpy(np.stack(pictures)) / 255


def save(nodes, *pictures, **inputs):
    return nodes.SaveMarkedImage().save(batch(*pictures), "image", **inputs)["ui"]["marks"]


def verify(nodes, path):
    [line] = nodes.VerifyImage().verify(batch(Image.open(path)))["result"][2]
    return json.loads(line)


@pytest.mark.parametrize("function", [steady, renoising])
def test_each_row_of_a_sampler_gets_its_own_mark_which_a_seed_repeats(nodes, model, function):
    sampler = Sampler(function)
    latents = model.sample(sampler, noise(2))
    payloads = [mark.payload for mark in nodes._home().drawn]
    assert [each.payload for each in detect(latents, KEY)] == payloads
    assert model.sample(sampler, noise(2)[1:]).equal(latents[1:])
    model.sample(sampler, noise(), "a dog")
    assert len({mark.payload for mark in nodes._home().drawn}) == 3
    assert sampler.extra_options == {}


def test_a_sampler_that_takes_over_gets_no_first_noise_but_its_later_draws_are_marked(model):
    assert not model.sample(Sampler(steady), 0 * noise()).any()
    assert all(detect(model.sample(Sampler(renoising), 0 * noise()), KEY))


def test_overlapping_intervals_of_a_brownian_path_agree():
    sampler, draws = Sampler(steady), iter(noise(3))
    with drawing_from(sampler, lambda: next(draws)):
        increment, sigmas = sampler.extra_options["noise_sampler"], torch.tensor([8.0, 7, 4, 2])
        pairs = [(0, 1), (0, 2), (2, 3)]
        drawn = torch.stack([increment(sigmas[a], sigmas[b]).flatten() for a, b in pairs])
    expected = torch.tensor([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    torch.testing.assert_close(drawn.cov(), expected, atol=0.04, rtol=0)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (noise(side=32), "needs noise of"),
        (2 * noise(), "not unit Gaussian"),
        (noise(2).movedim(0, 1)[None], "no single picture"),
    ],
)
def test_noise_that_cannot_be_marked_is_left_as_it_is_and_that_is_said_once(
    model, caplog, given, cause
):
    for _ in range(2):
        assert model.sample(Sampler(steady), given).equal(Model().sample(Sampler(steady), given))
    [said] = caplog.messages
    assert cause in said


def test_an_unknown_latent_space_a_wrong_payload_and_a_missing_key_are_refused(nodes, home):
    (home / "current.key").rename(home / "gone")
    with pytest.raises(KeyFileError, match="put yours there"):
        nodes.MarkModel().mark(Model())
    (home / "gone").rename(home / "current.key")
    with pytest.raises(ModelError, match="connect the model's VAE"):
        nodes.MarkModel().mark(Model("Novel"))
    with pytest.raises(UserError, match="too long"):
        nodes.MarkModel().mark(Model(), payload="a7")


def test_an_image_keeps_the_mark_of_its_noise_for_its_first_customer_alone(nodes, model, tmp_path):
    latents = model.sample(Sampler(steady), noise(side=128))[0]
    picture, [drawn] = painted(latents / latents.std()), nodes._home().drawn
    [first] = save(nodes, picture, fields="customer=17")
    assert (first["payload"], first["mark_in"]) == (drawn.payload.hex(), "noise")
    for again in False, True:
        with pytest.raises(
            UserError, match="for other fields or another payload; use another seed"
        ):
            save(nodes, picture, fields="customer=18", again=again)
    assert nodes._home().ledger.count() == 1


@pytest.mark.filterwarnings("error:.*already that of record")
def test_an_image_that_is_saved_twice_for_one_customer_is_still_traced_to_them(nodes, model):
    latents = model.sample(Sampler(steady), noise(side=128))[0]
    picture, home = painted(latents / latents.std()), nodes._home()
    for format in "png", "jpeg":
        save(nodes, picture, fields="customer=17", format=format)
    assert home.ledger.count() == 2
    reading = home.marker.verify(picture.resize((picture.width - 16, picture.height - 16)))
    assert (reading.record.fields, reading.tied) == ({"customer": "17"}, ())


def test_a_payload_of_ones_own_is_not_laid_over_another(nodes, home):
    (home / "current.key").unlink()
    key_number(2, version=2, payload_bits=8).save(home / "current.key")
    [model] = nodes.MarkModel().mark(Model(), payload="a7")
    latents = model.sample(Sampler(steady), noise(side=128))[0]
    picture = painted(latents / latents.std())
    with pytest.raises(UserError, match="another payload"):
        save(nodes, picture, payload="b8")
    assert save(nodes, picture, payload="a7")[0]["mark_in"] == "noise"


def test_a_mark_too_faint_to_be_read_is_still_known_for_the_one_that_was_drawn(
    nodes, model, monkeypatch
):
    latents = model.sample(Sampler(steady), noise(3, side=128))[1]
    monkeypatch.setattr("gaussmarker.schemes.pilot.polar.decode", lambda *_: [])
    [saved] = save(nodes, painted(latents / latents.std()), top_up=False)
    assert saved["payload"] == nodes._home().drawn[1].payload.hex()
    assert "cannot be read" in saved["problem"]


def test_any_workflows_image_is_marked_signed_and_recorded_with_no_graph(nodes, home, tmp_path):
    chain, signing_key, _ = create_test_chain(tmp_path)
    chain.rename(home / "chain.pem")
    signing_key.rename(home / "signing-key.pem")
    request = {"graph": WORKFLOW, "node_id": "8", "extras": {"workflow": {"nodes": ["KSampler"]}}}
    [saved] = save(nodes, photo(), fields="customer = 17\n\n", **request)
    path = tmp_path / "output" / saved["path"]
    assert b"KSampler" not in path.read_bytes()
    reading = nodes._home().marker.verify(path)
    assert (reading.record.fields, reading.record.prompt) == ({"customer": "17"}, "a cat")
    assert (reading.credentials.generator, saved["mark_in"]) == ("sd_xl_base_1.0", "pixels")
    assert verify(nodes, path)["record"]["match"] == "exact"
    [again] = save(nodes, photo(), fields="customer=17", keep_graph=True, **request)
    assert again["record"] == saved["record"]
    assert json.loads(Image.open(tmp_path / "output" / again["path"]).info["prompt"]) == WORKFLOW


def test_a_retired_keys_picture_is_refused_and_the_rest_are_saved(nodes, home, tmp_path):
    retired = key_number(1, version=2)
    retired.save(home / "2025.key")
    with pytest.raises(UserError, match=f"image 1: .* of key {retired.id}.* 1 of 2 were saved"):
        save(nodes, marked(retired)[0], photo())
    assert len(list((tmp_path / "output").iterdir())) == 1


def test_a_graph_names_the_model_only_of_what_a_sampler_made():
    def node(kind, **inputs):
        return {"class_type": kind, "inputs": inputs}

    loaded = {"9": node("LoadImage", image="cat.png")}
    edit = WORKFLOW | loaded | {"5": node("VAEEncode", pixels=["9", 0])}
    upscale = WORKFLOW | loaded | {"7": node("ImageUpscaleWithModel", image=["9", 0])}
    assert origin_of(edit, "8") == Origin("sd_xl_base_1.0", "a cat", "cat.png")
    assert origin_of(upscale, "8") == Origin(parent="cat.png")
    assert origin_of(None, None) == Origin()


def test_a_parent_is_never_a_file_outside_comfyuis_folders(nodes):
    assert nodes._loaded_file("../gaussmarker-keys/current.key") is None


def test_the_example_names_only_inputs_that_the_nodes_have(nodes):
    ours = [each for each in WORKFLOW.values() if each["class_type"].startswith("Gaussmarker")]
    assert len(ours) == 2
    for node in ours:
        inputs = nodes.NODE_CLASS_MAPPINGS[node["class_type"]].INPUT_TYPES()
        assert (
            {*inputs["required"]} <= {*node["inputs"]} <= {*inputs["required"], *inputs["optional"]}
        )


def brought_by(lines):
    """The names of these requirements, and of all that they need."""
    names, waiting = set(), list(map(Requirement, lines))
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        if name not in names:
            names.add(name)
            for each in map(Requirement, requires(name) or []):
                extras = ({"extra": extra} for extra in ["", *wanted.extras])
                if not each.marker or any(map(each.marker.evaluate, extras)):
                    waiting.append(each)
    return names


REQUIRED = (PACK / "requirements.txt").read_text().splitlines()[1:]


def test_the_packs_requirements_are_the_projects_own_and_bring_nothing_heavy():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert set(REQUIRED) <= set(project["dependencies"])
    unwanted = {"torch", "transformers", "diffusers", "gradio", "openai", "pandas", "peft"}
    assert brought_by(REQUIRED) & unwanted == set()


WITH_NOTHING_ELSE = """
import sys
from pathlib import Path
from importlib import import_module

base = Path(sys.argv[1])
sys.modules.update(dict.fromkeys(sys.argv[2:]))  # Importing these now fails.
sys.modules["tests.support"] = type("support", (), {"gaussian": None})
import torch
from tests.comfyui.stand_ins import Model, Sampler, folder_paths, renoising

sys.modules["folder_paths"] = folder_paths(base)
nodes = import_module("gaussmarker_comfyui.nodes")
nodes.MarkModel().mark(Model())[0].sample(Sampler(renoising), torch.randn(1, 4, 64, 64))
from PIL import Image
import numpy as np

def batch(path):
    return torch.from_numpy(np.array(Image.open(path)))[None] / 255

[saved] = nodes.SaveMarkedImage().save(batch(base / "in.png"), "a", "jpeg")["ui"]["marks"]
copy = batch(base / "output" / saved["path"])[:, 30:, 30:]
assert nodes.VerifyImage().verify(copy)["result"][0] == [True]
assert nodes.VerifyImage().verify(batch(base / "in.png"))["result"][0] == [False]
"""


@pytest.mark.system
def test_the_nodes_import_nothing_but_their_requirements(home, tmp_path):
    allowed = brought_by([*REQUIRED, "torch"]) | {"gaussmarker"}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if not allowed & set(map(canonicalize_name, owners)) and module != "tests"
    ]
    assert {"gradio", "transformers", "diffusers"} <= set(absent)
    chain, signing_key, _ = create_test_chain(tmp_path)
    chain.rename(home / "chain.pem")
    signing_key.rename(home / "signing-key.pem")
    photo().save(tmp_path / "in.png")
    command = [sys.executable, "-c", WITH_NOTHING_ELSE, tmp_path, *absent]
    subprocess.run(command, cwd=CHECKOUT, check=True)


@pytest.mark.system
def test_installing_makes_a_key_which_an_upgrade_keeps(tmp_path):
    command = [sys.executable, PACK / "install.py", tmp_path]
    assert "has no custom_nodes" in subprocess.run(command, capture_output=True, text=True).stderr
    (tmp_path / "custom_nodes").mkdir()
    keys = set()
    for _ in range(2):
        subprocess.run(command, check=True)
        keys.add((tmp_path / "gaussmarker-keys" / "current.key").read_bytes())
    [library] = tmp_path.glob("custom_nodes/*/lib")
    assert len(keys) == 1
    assert {x.name for x in library.iterdir() if not x.suffix} == {
        "gaussmarker",
        "gaussmarker_comfyui",
    }
