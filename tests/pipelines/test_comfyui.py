import pytest
from PIL import Image

from gaussmarker.pipelines.comfyui import Draw, NoNoiseError, draws_behind
from gaussmarker.types import Size
from tests.linear import graph, saved

SIZE = Size(512, 512)


@pytest.fixture
def draws(tmp_path):
    def of(nodes, picture=SIZE):
        return draws_behind(saved(tmp_path / "a.png", Image.new("RGB", (8, 8)), nodes), picture)

    return of


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def test_a_seed_and_a_size_are_followed_through_links(draws):
    nodes = graph(["8", 0], width=["10", 0], batch=3) | {
        "8": node("Seed", seed=["9", 0]),
        "9": node("PrimitiveInt", value=2**64 - 1),
        "10": node("PrimitiveInt", value=512),
    }
    assert draws(nodes) == [Draw(2**64 - 1, SIZE, 3)]


def test_a_custom_sampler_takes_its_seed_from_its_noise_node(draws):
    links = {"noise": ["8", 0], "sampler": ["9", 0], "latent_image": ["5", 0]}
    nodes = graph() | {
        "3": node("SamplerCustomAdvanced", **links),
        "8": node("RandomNoise", noise_seed=11),
        "9": node("KSamplerSelect", sampler_name="euler"),
    }
    assert draws(nodes) == [Draw(11, SIZE, 1)]
    with pytest.raises(NoNoiseError, match="fresh noise"):
        draws(nodes | {"9": node("SamplerEulerAncestral", eta=1.0)})


def test_each_sampler_that_adds_noise_is_a_candidate_at_its_own_size(draws):
    nodes = graph(1) | {
        "6": node("LatentUpscaleBy", samples=["3", 0], scale_by=1.5),
        "7": node("KSampler", seed=2, sampler_name="euler", latent_image=["6", 0]),
        "8": node("KSamplerAdvanced", noise_seed=3, add_noise="disable", latent_image=["7", 0]),
    }
    assert draws(nodes, Size(768, 768)) == [Draw(1, SIZE, 1), Draw(2, Size(768, 768), 1)]


def test_one_step_of_a_stochastic_sampler_has_only_its_first_draw(draws):
    assert draws(graph(sampler_name="euler_ancestral", steps=1)) == [Draw(7, SIZE, 1)]


@pytest.mark.parametrize(
    ("more", "rows"),
    [
        (node("RepeatLatentBatch", samples=["5", 0], amount=4), 8),
        (node("LatentBatch", samples1=["5", 0], samples2=["5", 0]), 4),
        (node("LatentFromBatch", samples=["5", 0], batch_index=1, length=1), 2),
        (node("VAEEncode", pixels=["7", 0]), 3),
    ],
)
def test_a_batch_is_counted_through_the_nodes_that_repeat_or_join_it(draws, more, rows):
    pictures = {"7": node("RepeatImageBatch", image=["8", 0], amount=3), "8": node("LoadImage")}
    nodes = graph(batch=2, latent_image=["6", 0]) | {"6": more} | pictures
    assert draws(nodes) == [Draw(7, SIZE, rows)]


@pytest.mark.parametrize("name", ["dpm_fast", "dpm_adaptive"])
def test_a_sampler_that_adds_noise_only_when_it_is_given_an_eta_is_rebuilt(draws, name):
    assert draws(graph(sampler_name=name)) == [Draw(7, SIZE, 1)]


def test_a_samplers_own_eta_decides_whether_it_adds_noise(draws):
    nodes = graph(sampler=["9", 0])
    assert draws(nodes | {"9": node("SamplerEulerAncestral", eta=0)}) == [Draw(7, SIZE, 1)]
    with pytest.raises(NoNoiseError, match="fresh noise"):
        draws(nodes | {"9": node("SamplerDPMAdaptative", eta=0.5)})


def test_a_cycle_of_latents_ends(draws):
    assert draws(graph(latent_image=["3", 0])) == [Draw(7, SIZE, 1)]


def test_the_longest_chain_of_links_is_not_followed_from_each_of_its_nodes(draws):
    links = {
        f"n{i}": node("Link", **{name: [f"n{i + 1}", 0] for name in ("samples", "width", "height")})
        for i in range(9000)
    }
    assert draws(graph(latent_image=["n0", 0]) | links) == [Draw(7, SIZE, 1)]


FLUX_2_TEXT = {"6": node("CLIPTextEncode", clip=["7", 0]), "7": node("CLIPLoader", type="flux2")}
REFUSED = {
    "FLUX.2's latent": (graph() | {"5": node("EmptyFlux2LatentImage")}, "FLUX.2"),
    "FLUX.2's text": (graph(positive=["6", 0]) | FLUX_2_TEXT, "FLUX.2"),
    "ancestral": (graph(sampler_name="euler_ancestral"), "fresh noise"),
    "sde": (graph(sampler_name="dpmpp_2m_sde_gpu"), "fresh noise"),
    "lcm": (graph(sampler_name="lcm"), "fresh noise"),
    "screenshot": (graph(width=1024), "screenshot"),
    "cyclic seed": (graph(["3", 0]), "seed"),
    "dangling seed": (graph(["99", 0]), "seed"),
    "empty link": (graph([]), "seed"),
    "negative seed": (graph(-1), "seed"),
    "long seed": (graph(2**64), "seed"),
    "true seed": (graph(True), "seed"),
    "large batch": (graph(batch=65), "batch"),
    "gigabytes of noise": (graph(width=8192, height=8192, batch=64), "batch"),
    "negative side": (graph(width=-512), "side"),
    "many samplers": (graph() | {f"s{i}": graph(i)["3"] for i in range(16)}, "samplers"),
    "no sampler": ({}, "no sampler"),
    "cut short": ('{"3": {"inp', "damaged"),
    "a list": ("[1]", "damaged"),
    "no node": ('{"3": 1}', "damaged"),
    "no inputs": ('{"3": {"inputs": 1}}', "damaged"),
    "nested": ("[" * 100_000, "damaged"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_graph_whose_noise_cannot_be_rebuilt_is_passed_over_with_the_reason(draws, name):
    nodes, reason = REFUSED[name]
    with pytest.raises(NoNoiseError) as refusal:
        draws(nodes)
    assert reason in refusal.value.reason


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_file_with_no_graph_is_passed_over(tmp_path, name):
    Image.new("RGB", (8, 8)).save(tmp_path / name)
    with pytest.raises(NoNoiseError, match="no ComfyUI graph"):
        draws_behind(tmp_path / name, SIZE)
