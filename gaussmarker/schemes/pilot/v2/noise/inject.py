"""Mark the field of a model's noise, and put it back."""

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message, compose, variety
from gaussmarker.schemes.pilot.signs import codewords_of, words, write_signs
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES, Layout, layout_for
from gaussmarker.schemes.pilot.v2.noise.projection import filled, with_field
from gaussmarker.types import MarkedNoise


def write_pilot(field: Tensor, cells: Tensor, pilot: Tensor) -> Tensor:
    """Stage 2: give cells (K, 2) of a field (3, 128, 128) the phases (K, 3). Magnitudes stay."""
    spectrum, (ky, kx) = torch.fft.fft2(field), cells.T
    spectrum[:, ky, kx] = spectrum[:, ky, kx].abs() * pilot.T
    spectrum[:, -ky, -kx] = spectrum[:, ky, kx].conj()
    return torch.fft.ifft2(spectrum).real


def mark_field(field: Tensor, key: Key, layout: Layout, message: Message) -> Tensor:
    """Signs, then the pilot, then the roll and the sign that keep a key's images apart."""
    signed = write_signs(field[None], codewords_of(key, layout.plan, [message]), layout)[0]
    roll, sign = variety(key, layout.plan, message)
    return sign * write_pilot(signed, layout.cells, layout.pilot).roll(roll, dims=(1, 2))


def fresh_field(key: Key, layout: Layout, message: Message) -> Tensor:
    """Gaussian values that are an image's own, so that a seed still repeats it."""
    purpose = f"fill/{(message.own + message.serial).hex()}"
    drawn = words(key, layout.plan, purpose, PLANES * GRID**2, ">u4")
    return torch.special.ndtri(torch.from_numpy((drawn + 0.5) / 2**32)).view(layout.plan.shape)


def inject(
    noise: Tensor, key: Key, payload: bytes | None, request: bytes, directions: Tensor
) -> MarkedNoise:
    """Mark unit Gaussian noise (B, C, H, W). The field is small, so a CPU does it on any device."""
    layout, rows, messages = layout_for(key), [], []
    for row in noise.cpu():
        message = compose(key, layout.plan, payload, row.signbit().flatten().numpy(), request)
        field = filled(row, directions, fresh_field(key, layout, message).to(row))
        rows.append(with_field(row, directions, mark_field(field, key, layout, message)))
        messages.append(message)
    payloads, serials = [each.payload for each in messages], [each.serial for each in messages]
    return MarkedNoise(torch.stack(rows).to(noise.device), payloads, serials, mark_version=2)
