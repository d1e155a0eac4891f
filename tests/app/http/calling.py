import base64

from gaussmarker.credentials.binding import FIRST_ALGORITHM
from tests.app.servers import TOKEN

PROMPT, PAYLOAD = "a tabby for the Lovelace account", bytes.fromhex("c0de")
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def post(client, route, file, name="upload.jpg", **more):
    return client.post(f"/v1/{route}", files={"file": (name, file)}, **more)


def refusal(response):
    """The status and the sentence of an error, which must be JSON."""
    body = response.json()
    assert (body.keys(), body["status"]) == ({"status", "error"}, "error")
    return f"{response.status_code} {body['error']}"


def query_for(record):
    value = f"{record.key_id}:{record.payload.hex()}:{record.serial.hex()}"
    return {"alg": FIRST_ALGORITHM, "value": base64.b64encode(value.encode()).decode()}
