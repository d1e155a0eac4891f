"""The `pilot` injector written again from docs/formats.md, sharing no code with the package."""

import hmac
from functools import reduce

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms


def mark(secret, noise, text):
    """Mark noise of 3×32×32 with `text`, the own bytes followed by the serial."""

    def subkey(label):
        extracted = hmac.digest(bytes(32), secret, "sha256")
        return hmac.digest(extracted, f"gaussmarker/pilot/1/{label}".encode() + b"\1", "sha256")

    def encrypt(label, data, nonce=b""):
        cipher = algorithms.ChaCha20(subkey(label), bytes(4) + nonce.ljust(12, b"\0"))
        return Cipher(cipher, None).encryptor().update(data)

    def words(label, count, size):
        stream = encrypt(f"{label}/3x32x32", bytes(count * size))
        return [int.from_bytes(stream[i * size : (i + 1) * size]) for i in range(count)]

    tag = hmac.digest(subkey("tag"), text, "sha256")[:3]
    bits = np.unpackbits(np.frombuffer(tag + encrypt("cipher", text, tag), np.uint8))
    order = next(n for n in range(12) if 2**n >= 8 * len(bits))
    by_weight = sorted(
        range(2**order), key=lambda i: sum(2 ** (j / 4) for j in range(order) if i >> j & 1)
    )
    u = np.zeros(2**order, int)
    u[sorted(by_weight[-len(bits) :])] = bits
    codeword = u @ reduce(np.kron, [np.array([[1, 0], [1, 1]])] * order) % 2

    values = np.abs(noise).astype(float).flatten()
    ranks, flips = words("slots", 3072, 8), words("flips", 3072, 1)
    for rank, cell in enumerate(sorted(range(3072), key=ranks.__getitem__)):
        values[cell] *= (-1) ** (codeword[rank % 2**order] ^ flips[cell] & 1)

    spectrum = np.fft.fft2(values.reshape(3, 32, 32))
    cells = [
        (c, ky, kx)
        for c in range(3)
        for ky in range(-15, 16)
        for kx in range(16)
        if (kx > 0 or ky > 0) and 9 <= ky**2 + kx**2 <= 100
    ]
    for (c, ky, kx), word in zip(cells, words("phases", len(cells), 4), strict=True):
        spectrum[c, ky, kx] = abs(spectrum[c, ky, kx]) * np.exp(2j * np.pi * word / 2**32)
        spectrum[c, -ky, -kx] = spectrum[c, ky, kx].conjugate()

    digest = hmac.digest(subkey("variety"), text, "sha256")
    roll = int.from_bytes(digest[:8]) % 32, int.from_bytes(digest[8:16]) % 32
    return (-1) ** (digest[16] & 1) * np.roll(np.fft.ifft2(spectrum).real, roll, (1, 2))
