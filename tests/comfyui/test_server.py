"""The installed pack in the real ComfyUI, through its server. docs/contributing.md says how to run it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from PIL import Image

from gaussmarker import Key, Ledger, Verifier
from gaussmarker.credentials import create_test_chain
from tests.linear import KEY
from tests.support import LATENT

pytestmark = pytest.mark.system
PACK = Path(__file__).parents[2] / "apps" / "gaussmarker_comfyui"
PATIENCE = 900


class ComfyUI:
    def __init__(self, base, client):
        self.base, self.client, self.home = base, client, base / "gaussmarker-keys"
        self.key = Key.load(self.home / "current.key")

    def run(self, workflow):
        """The entry of its history."""
        queued = self.client.post("/prompt", json={"prompt": workflow})
        assert queued.status_code == 200, queued.text
        name, deadline = queued.json()["prompt_id"], time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            history = self.client.get(f"/history/{name}").json()
            if history:
                return history[name]
            time.sleep(0.5)
        raise TimeoutError

    def saved(self, workflow):
        entry = self.run(workflow)
        assert entry["status"]["status_str"] == "success", entry["status"]["messages"][-1]
        marks = entry["outputs"]["8"]["marks"]
        return [each | {"path": self.base / "output" / each["path"]} for each in marks]

    def verify(self, path):
        with Ledger(self.home / "ledger.db") as ledger:
            return Verifier(self.key, ledger=ledger).verify(path)


@pytest.fixture(scope="module")
def comfyui(tmp_path_factory):
    base = tmp_path_factory.mktemp("comfyui")
    (base / "custom_nodes").mkdir()
    (base / "gaussmarker-keys").mkdir()
    KEY.save(base / "gaussmarker-keys" / "current.key")
    subprocess.run([sys.executable, PACK / "install.py", base], check=True)
    shutil.copy(Path(__file__).with_name("small_latent_nodes.py"), base / "custom_nodes")
    chain, signing_key, _ = create_test_chain(base)
    chain.rename(base / "gaussmarker-keys" / "chain.pem")
    signing_key.rename(base / "gaussmarker-keys" / "signing-key.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    main = Path(os.environ["GAUSSMARKER_TEST_COMFYUI"], "main.py")
    options = ["--cpu", "--listen", "127.0.0.1", "--port", str(port), "--disable-api-nodes"]
    options += ["--base-directory", base, "--database-url", f"sqlite:///{base}/comfyui.db"]
    with (
        (base / "server.log").open("w") as log,
        subprocess.Popen([sys.executable, main, *options], stdout=log, stderr=log) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client,
    ):
        try:
            for _ in range(PATIENCE):
                assert server.poll() is None, (base / "server.log").read_text()
                with suppress(httpx.ConnectError):
                    client.get("/queue")
                    break
                time.sleep(1)
            yield ComfyUI(base, client)
        finally:
            server.terminate()


def example(*, batch=1, save=(), **sampler):
    """The example workflow, with the small model."""
    nodes = json.loads((PACK / "workflow.json").read_text())
    nodes["1"] = {"class_type": "SmallLatentLoader", "inputs": {"ckpt_name": LATENT}}
    nodes["5"]["inputs"] |= {"width": 512, "height": 512, "batch_size": batch}
    nodes["6"]["inputs"] |= {"steps": 12, "cfg": 3.0} | sampler
    nodes["8"]["inputs"] |= dict(save)
    return nodes


def test_the_example_saves_a_signed_and_recorded_file_with_no_graph(comfyui):
    [saved] = comfyui.saved(example())
    reading = comfyui.verify(saved["path"])
    assert saved["mark_in"] in ("noise", "both")
    assert (reading.match, reading.credentials.record_id) == ("exact", saved["record"])
    record = reading.record
    assert (record.fields, record.prompt, record.model) == (
        {"customer": "17"},
        "a cat",
        "small-latent",
    )
    assert b"KSampler" not in saved["path"].read_bytes()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("euler", {}),
        ("euler_ancestral", {}),
        ("dpmpp_2m_sde", {}),
        ("lcm", {"steps": 5, "cfg": 1.8, "scheduler": "sgm_uniform"}),  # As in ComfyUI's example.
    ],
)
def test_nearly_every_image_gives_its_payload_with_top_ups_off(comfyui, name, settings):
    saved = []
    for seed, prompt in enumerate(["a cat", "a rocket", "an astronaut", "a cup of coffee"], 200):
        nodes = example(batch=5, seed=seed, sampler_name=name, save={"top_up": False}, **settings)
        nodes["3"]["inputs"]["text"] = prompt
        saved += comfyui.saved(nodes)
    readings = [Verifier(comfyui.key).verify(each["path"]) for each in saved]
    pairs = zip(readings, saved, strict=True)
    read = {x.payload for x, each in pairs if x.payload and x.payload.hex() == each["payload"]}
    print(f"{name}: {len(read)} of {len(saved)}")
    assert {each.get("mark_in") for each in saved} <= {"noise", None}
    assert len(read) >= 19


def test_every_sampler_of_comfyuis_is_followed(comfyui):
    known = comfyui.client.get("/object_info/KSampler").json()["KSampler"]
    names = set(known["input"]["required"]["sampler_name"][0]) - {"dpm_adaptive"}  # It is slow.
    faint = []
    for name in sorted(names):
        nodes = example(seed=7, sampler_name=name, steps=5, cfg=1.0, save={"top_up": False})
        [saved] = comfyui.saved(nodes)
        if saved.get("mark_in") != "noise":
            faint.append(name)
    assert "left unmarked" not in (comfyui.base / "server.log").read_text()
    assert faint == []


def test_the_save_node_serves_alone_and_the_verify_node_reads_its_file(comfyui):
    nodes = example(seed=2, model=["1", 0], save={"keep_graph": True})
    [saved] = comfyui.saved(nodes)
    assert saved["mark_in"] == "pixels"
    assert json.loads(Image.open(saved["path"]).info["prompt"])["6"] == nodes["6"]
    loaded = {"image": f"{saved['path'].name} [output]"}
    entry = comfyui.run(
        {
            "1": {"class_type": "LoadImage", "inputs": loaded},
            "2": {"class_type": "GaussmarkerVerifyImage", "inputs": {"images": ["1", 0]}},
            "3": {"class_type": "PreviewAny", "inputs": {"source": ["2", 1]}},
        }
    )
    [line] = map(json.loads, entry["outputs"]["2"]["readings"])
    assert (line["payload"], line["record"]["match"]) == (saved["payload"], "exact")
    assert entry["outputs"]["3"]["text"] == entry["outputs"]["2"]["text"]


def test_a_cached_image_is_not_handed_to_a_second_customer_with_the_firsts_mark(comfyui):
    comfyui.saved(example(seed=3))
    entry = comfyui.run(example(seed=3, save={"fields": "customer=18"}))
    assert "already holds" in entry["status"]["messages"][-1][1]["exception_message"]
