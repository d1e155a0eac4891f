"""A float32 twin of a network whose own precision would overflow."""

import copy
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import nn


def in_float32(network: nn.Module, device: torch.device) -> Any:
    """The network stays as it is, since its owner may be using it. The twin is not offloaded or compiled."""
    network = getattr(network, "_orig_mod", network)
    twin = copy.copy(network)
    for bound_to_the_original in "forward", "encode", "decode", "_hf_hook":
        vars(twin).pop(bound_to_the_original, None)
    twin._modules = {
        name: None if child is None else in_float32(child, device)
        for name, child in network._modules.items()
    }
    twin._parameters, twin._buffers = dict(network._parameters), dict(network._buffers)
    with align_module_device(network):  # Sequential offload keeps the weights elsewhere.
        for name, values in network.named_parameters(recurse=False):
            twin._parameters[name] = nn.Parameter(values.to(device, torch.float32), False)
        for name, buffer in network.named_buffers(recurse=False):
            twin._buffers[name] = buffer.to(device, torch.float32)
    return twin


def fit_to_run(vae: Any, device: torch.device) -> Any:
    """The VAE itself, unless it is known to overflow in its float16, as SDXL's does."""
    if vae.dtype == torch.float16 and vae.config.get("force_upcast"):
        return in_float32(vae, device)
    return vae
