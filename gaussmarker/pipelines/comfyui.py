"""The noise that a ComfyUI picture grew from, rebuilt from the graph in its PNG file."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.types import Size

CELL_PIXELS = 8
MAX_NODES, MAX_BATCH, MAX_SAMPLERS, MAX_SIDE = 10_000, 64, 16, 8192
# A batch's noise is drawn whole, and links are followed afresh from each node of a chain.
MAX_BATCH_PIXELS, MAX_LINKS = MAX_SIDE**2, 100
# These add noise at every step, so the seed's first draw is all but gone from the picture.
STOCHASTIC = re.compile("ancestral|sde|lcm|ddpm|seeds_|sa_solver|restart")
# A dry run needs a latent space's directions, which come from its VAE unless they ship. These are
# known by their nodes' classes and types, or by the name of their VAE's file.
OTHER_SPACES = {
    "FLUX.2": re.compile(r"flux[._-]?2(?!\d)", re.IGNORECASE),
    "Hunyuan Image": re.compile("hunyuan_?image", re.IGNORECASE),
    "Stable Cascade": re.compile("stable_?cascade", re.IGNORECASE),
    "Chroma Radiance": re.compile("chroma.?radiance", re.IGNORECASE),
    "Wan 2.2": re.compile(r"Wan22|wan2\.2_vae"),
}
_SEEDS = "seed", "noise_seed"
_LATENTS = "latent_image", "samples", "latent", "LATENT"
_BATCHES = "samples1", "samples2", "pixels", "image", "images", "image1", "image2"

Node = dict[str, Any]  # A node's inputs, and its `class_type`.


class NoNoiseError(UserError):
    """A file's noise cannot be rebuilt. Other files may still serve."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Passed over {path}: {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class Draw:
    """One sampler's initial noise. A file does not say which row of the batch it shows."""

    seed: int
    size: Size
    batch: int

    def noise(self, channels: int) -> Tensor:
        """(batch, channels, H, W). ComfyUI draws on the CPU, whatever runs the model."""
        cells = self.size.height // CELL_PIXELS, self.size.width // CELL_PIXELS
        generator = torch.Generator().manual_seed(self.seed)
        return torch.randn(self.batch, channels, *cells, generator=generator)


class Graph:
    """A workflow as ComfyUI runs it, from its JSON."""

    def __init__(self, text: str) -> None:
        self.nodes: dict[str, Node] = {
            name: {**node.get("inputs", {}), "class_type": str(node.get("class_type"))}
            for name, node in json.loads(text).items()
        }

    def behind(self, node: Node, *names: str) -> list[Node]:
        """The node, and then those that feed one of these inputs, in turn."""
        chain, seen = [node], set[str]()
        while links := [each for name in names if isinstance(each := chain[-1].get(name), list)]:
            source = str(links[0][0]) if links[0] else ""
            if source in seen or source not in self.nodes or len(seen) == MAX_LINKS:
                break
            seen.add(source)
            chain.append(self.nodes[source])
        return chain

    def value(self, node: Node, kind: type, *names: str) -> Any:
        """An input, be it typed into the node or linked from one that holds it."""
        if not any(name in node for name in names):
            return None
        names = *names, "value", "int", "Number"
        values = (self.behind(node, *names)[-1].get(name) for name in names)
        return next((each for each in values if type(each) is kind), None)

    def _other_space(self, sampler: Node) -> str | None:
        """The name of the sampler's latent space, if it is known to be none of those that ship."""
        latents = self.behind(sampler, *_LATENTS)
        nodes = [*latents, self.behind(latents[-1], "vae")[-1], self.behind(sampler, "sigmas")[-1]]
        nodes.append(self.behind(sampler, "guider", "positive", "conditioning", "clip")[-1])
        signs = str([node.get(x) for node in nodes for x in ("class_type", "type", "vae_name")])
        return next((name for name, sign in OTHER_SPACES.items() if sign.search(signs)), None)

    def _rows(self, sampler: Node) -> int:
        """The size of its batch. One that is cut from a larger batch has rows of that one's noise."""
        counted: dict[str, int] = {}

        def rows(node: Node, depth: int) -> int:
            links = (node.get(name) for name in (*_LATENTS, *_BATCHES))
            sources = [str(each[0]) for each in links if isinstance(each, list) and each]
            for source in sources if depth < MAX_LINKS else []:
                if source in self.nodes and source not in counted:
                    counted[source] = 1  # That ends a cycle.
                    counted[source] = rows(self.nodes[source], depth + 1)
            given = sum(counted.get(source, 1) for source in sources)
            own = max(1, given, self.value(node, int, "batch_size") or 1)
            repeats = self.value(node, int, "amount") if "Repeat" in node["class_type"] else 1
            return min(MAX_BATCH + 1, own * max(1, repeats or 1))

        return rows(sampler, 0)

    def draw(self, sampler: Node, picture: Size) -> Draw | str:
        """A sampler's noise, or why this picture cannot be shown to have grown from it."""
        seed = self.value(self.behind(sampler, "noise")[-1], int, *_SEEDS)
        if seed is None or not 0 <= seed < 2**64 or sampler.get("add_noise") in ("disable", False):
            return "its graph does not hold the sampler's seed"
        chosen = self.behind(sampler, "sampler")[-1]
        name = self.value(chosen, str, "sampler_name") or chosen["class_type"].lower()
        steps = self.value(self.behind(sampler, "sigmas")[-1], int, "steps")
        eta = self.value(chosen, float, "eta")
        if eta is None:
            eta = self.value(chosen, int, "eta")
        adds_noise = STOCHASTIC.search(name) if eta is None else eta > 0
        if adds_noise and steps != 1:
            return f"its sampler, {name}, adds fresh noise at every step, which is not rebuilt"
        space = self._other_space(sampler)
        if space:
            return (
                f"it is in the latent space of {space}, whose noise cannot be related to a picture "
                "without its VAE; use check --model"
            )
        size, batch, scale = None, self._rows(sampler), 1.0
        for node in self.behind(sampler, *_LATENTS):
            width, height = (self.value(node, int, each) for each in ("width", "height"))
            if size is None and node["class_type"] == "LatentUpscaleBy":
                scale *= (
                    self.value(node, float, "scale_by") or self.value(node, int, "scale_by") or 1
                )
            if size is None and width and height:
                cells = (round(scale * (side // CELL_PIXELS)) for side in (width, height))
                size = Size(*(CELL_PIXELS * each for each in cells))
        if batch > MAX_BATCH or not all(0 < side <= MAX_SIDE for side in size or picture):
            return f"its batch is over {MAX_BATCH} pictures, or a side over {MAX_SIDE:,} pixels"
        if batch * math.prod(size or picture) > MAX_BATCH_PIXELS:
            return f"its batch has over {MAX_BATCH_PIXELS:,} pixels in all"
        if size and abs(math.log(size.width * picture.height / size.height / picture.width)) > 0.02:
            return f"it is {picture}, but its graph makes {size}, as in a screenshot of a graph"
        if not size and any(side % CELL_PIXELS for side in picture):
            return f"no model makes its size, {picture}, so it was resized or is a screenshot"
        return Draw(seed, size or picture, batch)


def draws_behind(path: Path, picture: Size) -> list[Draw]:
    """The noise of each sampler that may have made a picture. Raises `NoNoiseError` if there is none."""
    with suppress(OSError), Image.open(path, formats=["PNG"]) as image:
        if text := image.info.get("prompt") or image.text.get("prompt"):  # type: ignore[attr-defined]
            return _draws_in(text, path, picture)
    raise NoNoiseError(path, "it holds no ComfyUI graph; give the PNG file that ComfyUI saved")


def _draws_in(text: str, path: Path, picture: Size) -> list[Draw]:
    try:
        graph = Graph(text)
        samplers = [node for node in graph.nodes.values() if "latent_image" in node]
        if len(graph.nodes) > MAX_NODES or len(samplers) > MAX_SAMPLERS:
            limits = f"{MAX_NODES:,} nodes or {MAX_SAMPLERS} samplers"
            raise NoNoiseError(path, f"its graph has more than {limits}")
        found = [graph.draw(sampler, picture) for sampler in samplers]
    except NoNoiseError:
        raise
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise NoNoiseError(path, "its ComfyUI graph is damaged") from None
    if draws := list(dict.fromkeys(each for each in found if isinstance(each, Draw))):
        return draws
    raise NoNoiseError(path, str(found[0]) if found else "its graph has no sampler that is known")
