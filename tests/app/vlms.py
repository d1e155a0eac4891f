"""The models that the app offers in the tests: a stand-in for each, behind one server on loopback."""

import io
import threading
from contextlib import contextmanager

from disco import Probes
from tests.app.servers import MARKUP, PATIENCE
from tests.disco.endpoint import completion, is_unrelated, picture_in, serving
from tests.disco.scripted import UNKNOWN as NO_IDEA, ScriptedModel

TITLE, HEDGE = "Harbour Lights", "Heat, or perhaps The Salt Road"
KNOWN, HEDGED, UNKNOWN, GUESSED = 60, 120, 180, 220  # The shades of `picture_work`.
# Ollama passes a model of such a name on to its cloud, so the app asks before it sends frames.
MODELS_FILE = """
[models.priced]
model = "openai:priced"
price = {{ input = 20, output = 0 }}  # A cent a query.

[models.faraway]
model = "ollama:faraway-cloud"
base_url = "{url}"
"""


@contextmanager
def served_models():
    """They answer by a picture's shade, unless the server is given a `fault`.

    A reply waits while `permits` is set and has none left.
    """
    eye = ScriptedModel({KNOWN: TITLE, HEDGED: HEDGE, GUESSED: "Night Ward"})

    def respond(body):
        if permits := server.permits:
            permits.acquire(timeout=PATIENCE)
        if server.fault:
            return server.fault
        if body["messages"][0]["content"][-1]["text"] == Probes().transcribe or is_unrelated(body):
            return completion("-")
        if not (picture := picture_in(body)):
            return completion(MARKUP)
        return completion(eye.title_of(io.BytesIO(picture)) or NO_IDEA)

    with serving(respond) as server:
        server.permits = server.fault = None
        yield server


@contextmanager
def hanging(server, *, after=0):
    """The server answers `after` queries, and then none until this ends."""
    server.permits = permits = threading.Semaphore(after)
    try:
        yield
    finally:
        server.permits = None
        permits.release(1000)
