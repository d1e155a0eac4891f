"""What a workflow's graph says of the images that reach one of its nodes."""

import json
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from gaussmarker.pipelines.comfyui import Graph

# The inputs by which a picture flows, as pixels or as latents. A ControlNet's guide takes another way.
PICTURES = "images", "image", "destination", "samples", "latent_image", "pixels"


class Origin(NamedTuple):
    """Each is None where the graph does not say.

    Attributes:
        model: That of the last sampler. With no sampler, no model is said to have made them.
        parent: The name of the loaded file that they were made from.
    """

    model: str | None = None
    prompt: str | None = None
    parent: str | None = None


def origin_of(workflow: dict[str, Any] | None, node_id: str | None) -> Origin:
    graph = Graph(json.dumps(workflow or {}))
    if node_id not in graph.nodes:
        return Origin()
    chain = graph.behind(graph.nodes[node_id], *PICTURES)
    is_loaded = chain[-1]["class_type"] in ("LoadImage", "LoadImageOutput")
    parent = graph.value(chain[-1], str, "image") if is_loaded else None
    for node in chain:
        loader = graph.behind(node, "guider", "model")[-1]
        file = graph.value(loader, str, "ckpt_name", "unet_name")
        if file or "latent_image" in node:
            text = graph.behind(node, "guider", "positive", "conditioning")[-1]
            model = PureWindowsPath(file).stem if file else "ComfyUI"
            return Origin(model, graph.value(text, str, "text", "prompt"), parent)
    return Origin(parent=parent)
