import numpy as np

from gaussmarker.schemes.keys import chacha20
from tests.support import gaussian


def authors_fields():
    """A key of our own, as the GaussMarker authors' file w1 holds one."""
    message = (gaussian(1, 4, 8, 8) > 0).long()
    stream = np.unpackbits(np.frombuffer(chacha20(bytes(32), 2048, b"n" * 12), np.uint8))
    signs = message.repeat(1, 1, 8, 8).flatten().numpy().astype(np.uint8) ^ stream
    return {"w": message, "m": signs, "key": bytes(32), "nonce": b"n" * 12}
