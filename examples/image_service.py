"""An image service that hands out only marked, signed and recorded files. See docs/marking.md.

python examples/image_service.py MODEL KEYFILE LEDGER CHAIN.pem KEY.pem
"""

import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import FastAPI, Form, HTTPException, Response, UploadFile

from gaussmarker import ImageError, Key, Ledger, Marker, Signer

Text = Annotated[str, Form(max_length=2000)]
Format = Annotated[Literal["png", "jpeg", "webp"], Form()]


def hand_out(make: Callable[..., Any], what: object, customer: str, format: str) -> Response:
    try:
        made = make(what, fields={"customer": customer}, format=format)
    except ImageError as error:
        raise HTTPException(422, str(error)) from None
    [file], [record], [problem] = made.files, made.records, made.problems
    if problem:
        raise HTTPException(422, problem)
    # Send these very bytes: encoding the image again would void its credentials.
    return Response(file, media_type=f"image/{format}", headers={"X-Record-Id": record.id})


def create_app(marker: Marker) -> FastAPI:
    """The marker needs a ledger. FastAPI runs plain functions in threads, which may share it.

    They take turns only to draw, so one request is drawn while others are checked and signed.
    """
    app = FastAPI(title="Marked images")

    @app.post("/generate")
    def generate(prompt: Text, customer: Text, format: Format = "png") -> Response:
        return hand_out(marker.generate, prompt, customer, format)

    @app.post("/mark")
    def mark(file: UploadFile, customer: Text, format: Format = "png") -> Response:
        return hand_out(marker.mark, [file.file], customer, format)

    return app


def main(model: str, keyfile: str, location: str, chain: str, signing_key: str) -> None:
    signer = Signer.load(chain, signing_key)
    with Ledger(location, create=True) as ledger:
        marker = Marker.from_pretrained(model, Key.load(keyfile), ledger=ledger, signer=signer)
        marker.prepare()  # Loads the model, so that one that cannot be served fails now.
        uvicorn.run(create_app(marker), host="127.0.0.1", port=8000)


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
