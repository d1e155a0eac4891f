"""Mark full-size pictures, leak them, and trace each leak to its record. `make demo` runs this first.

The photograph is NASA's Hubble eXtreme Deep Field, which is in the public domain and comes with
scikit-image. The generated picture is from the small latent model in data/, which draws textures.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from gaussmarker import FileResult, Key, Ledger, Marker, Scan, run_scan
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.sheets import Tile, contact_sheet
from gaussmarker.cli.verdicts import VerdictTable

MODEL = Path(__file__).parents[1] / "data" / "small-latent"


def straightened(image: Image.Image, _: np.random.Generator) -> Image.Image:
    tilted = image.rotate(8, Image.Resampling.BICUBIC)
    return ImageOps.crop(tilted, (image.width // 5, image.height // 10) * 2)


LEAKS = {
    "whole": edits.clean(),
    "straightened": straightened,
    "mirrored-strip": edits.chain(edits.mirror(), edits.cut(9 / 16)),
    "screenshot": edits.chain(edits.resize(0.7), edits.screenshot()),
}


def leaked(key: Key, ledger: Ledger) -> dict[str, Image.Image]:
    """Sell a photograph to two customers, generate a picture for a third, and edit their copies."""
    photograph, marker = (
        Image.fromarray(data.hubble_deep_field()),
        Marker(MODEL, key, ledger=ledger),
    )
    copies = {
        name: marker.mark([photograph], fields={"customer": name}).images[0]
        for name in ("17", "42")
    }
    terminal.note("Generating a picture of 1024×1024, with the mark in its noise.")
    generated = marker.generate(height=1024, width=1024, fields={"customer": "99"}).images[0]
    draws, leaks = np.random.default_rng(0), dict[str, Image.Image]()
    for source, picture in ("photograph", copies["17"]), ("generated", generated):
        leaks |= {f"{source}-{name}": edit(picture, draws) for name, edit in LEAKS.items()}
    return leaks | {"blend": Image.blend(copies["17"], copies["42"], 0.5), "unmarked": photograph}


def tile(result: FileResult) -> Tile:
    reading = result.reading
    assert reading is not None
    customers = [each.record.fields["customer"] for each in reading.marks if each.record]
    named = f", customer {' and '.join(customers)}" if customers else ""
    caption = f"{Path(result.path).stem}\n{reading.verdict}{named}"
    return Tile(read_image(result.path), caption, "darkgreen" if reading.marked else "dimgray")


@terminal.plain_warnings()
def main(out: Path) -> None:
    terminal.quieten_libraries()
    out.mkdir(parents=True, exist_ok=True)
    run = Path(tempfile.mkdtemp(prefix="", dir=out))
    key, keyfile, ledger = Key.generate(), run / "my.key", run / "ledger.db"
    key.save(keyfile)
    with Ledger(ledger, create=True) as records:
        leaks = {run / f"{name}.jpg": each for name, each in leaked(key, records).items()}
    for path, picture in leaks.items():
        picture.save(path, quality=85)

    print("Customers 17 and 42 bought a photograph, and 99 a generated picture. These leaked:\n")
    results, table = list[FileResult](), VerdictTable()
    scan = Scan(keys=[keyfile], ledger=ledger)
    summary = run_scan(scan, list(map(str, leaks)), on_result=results.append)
    for result in results:
        table.add(result)
    table.conclude(summary)
    sheet = run / "contact-sheet.png"
    contact_sheet(list(map(tile, results)), len(LEAKS), (320, 320)).save(sheet)
    print(f"\nThe key, the ledger and the leaks are in {run}. Look at {sheet}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
