"""A message in the signs of cells: where a key puts each coded bit, and the way back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot import polar
from gaussmarker.schemes.pilot.identify import beliefs
from gaussmarker.schemes.pilot.payload import Coding, Message, seal, unseal

# A reading makes five attempts at most, so it tries 5 * 257 tags. With the shortest tag, of 24 bits,
# a wrong payload passes with a chance under 8e-5.
LIST_SIZES = (1, 256)


@dataclass(frozen=True, repr=False)
class SignLayout:
    """It is as secret as the key.

    Attributes:
        slots: (C * H * W,) the coded bit that each cell carries.
        flips: (C * H * W,) -1 where a cell carries it inverted, else 1.
    """

    plan: Coding
    slots: Tensor
    flips: Tensor


def words(key: Key, plan: Coding, purpose: str, count: int, dtype: str) -> np.ndarray:
    """The start of one of the key's streams for cells of the plan's shape."""
    label = plan.label(f"{purpose}/{'x'.join(map(str, plan.shape))}")
    return np.frombuffer(key.stream(label, count * np.dtype(dtype).itemsize), dtype)


def slots_and_flips(key: Key, plan: Coding) -> tuple[Tensor, Tensor]:
    values = math.prod(plan.shape)
    slots = np.empty(values, dtype=np.int64)
    order = words(key, plan, "slots", values, ">u8").argsort(kind="stable")
    slots[order] = np.arange(values) % plan.code_bits
    flips = 1 - 2 * (words(key, plan, "flips", values, "u1") & 1).astype(np.float32)
    return torch.from_numpy(slots), torch.from_numpy(flips)


def codewords_of(key: Key, plan: Coding, messages: Sequence[Message]) -> polar.Bits:
    return polar.encode(np.stack([seal(key, plan, each) for each in messages]), plan.code_bits)


def symbols_of(key: Key, plan: Coding, message: Message) -> Tensor:
    """A message's codeword (N,), as 1 for each 0 and -1 for each 1."""
    return 1 - 2 * torch.from_numpy(codewords_of(key, plan, [message])[0]).float()


def write_signs(noise: Tensor, codewords: polar.Bits, layout: SignLayout) -> Tensor:
    """Stage 1: spread codewords (B, N) over the signs of noise (B, C, H, W). Magnitudes stay."""
    symbols = 1 - 2 * torch.from_numpy(codewords).to(noise)
    signs = symbols.gather(1, layout.slots.expand(len(noise), -1)) * layout.flips
    return noise.abs() * signs.view(noise.shape)


def gather_bits(cells: Tensor, layout: SignLayout) -> Tensor:
    """Sum each coded bit's cells (C, H, W): soft bits (N,), positive for 0."""
    signed = cells.flatten() * layout.flips
    return cells.new_zeros(layout.plan.code_bits).index_add_(0, layout.slots, signed)


def decode(soft: Tensor, key: Key, plan: Coding) -> Message | None:
    """List-decode soft bits (N,), and return the message whose tag holds, if any."""
    # Beliefs are scaled for the weakest signal that can be decoded, where their scale matters:
    # a payload correlation z with z^2 = 1.5 K.
    llr = beliefs(soft, 1.5 * plan.message_bits).cpu().numpy()
    candidates = (
        bits for paths in LIST_SIZES for bits in polar.decode(llr, plan.message_bits, paths)
    )
    return unseal(key, plan, candidates)
