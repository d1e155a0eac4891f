"""Mark real generated images, edit them, and find the mark again. `make demo` runs this."""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import ImageOps
from torch import Tensor

from gaussmarker import FileResult, Key, Ledger, Marker, Scan, generate_files, run_scan
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.sheets import Tile, contact_sheet
from gaussmarker._common.terminal import plain_warnings
from gaussmarker.cli.verdicts import VerdictTable
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter, inversion
from gaussmarker.schemes.keys import SchemeName, restorer_beside
from gaussmarker.schemes.paper.inject import shifted_spectrum, write_ring
from gaussmarker.schemes.paper.inpainting import inpainted
from gaussmarker.schemes.paper.material import RADIUS, disc, material_for
from gaussmarker.schemes.paper.network import NoiseRestorer
from gaussmarker.schemes.paper.read import DEFAULT_RATE, read, redrawn, restore, ring_test
from gaussmarker.schemes.paper.trained import PaperRestorer

MODEL = "google/ddpm-cifar10-32"
# Everyone has this key, so its mark proves nothing. It saves the demo from training a restorer.
PUBLIC_KEY = Path(__file__).parent / "public-key" / "PUBLIC.key"
SCHEMES: dict[SchemeName, str] = {
    "pilot": "our scheme, verified with no model, at one false alarm in a million",
    "paper": "GaussMarker, with a PUBLIC example key and its trained restorer, at one in a hundred",
}
EDITS = {
    "rotated": edits.rotate(75),
    "cropped": edits.crop(0.75, corner=True),
    "mirrored": edits.mirror(),
    "jpeg-75": edits.compress("JPEG", 75),
    "jpeg-25": edits.compress("JPEG", 25),
}
STAGES = ["Image", "Bits", "Restored", "p, untrained", "p, signs", "p, ring", "p, fused", "Verdict"]


def make_images(marker: Marker, folder: Path, count: int, *, mark: bool) -> list[str]:
    """Generate images, and save each one's edits beside it."""
    paths, draws = [], np.random.default_rng()
    made = generate_files(marker, folder, count, mark=mark)
    for saved in terminal.track(made, f"Generating {folder.name}", count):
        paths.append(saved.path)
        for name, edit in EDITS.items():
            paths.append(saved.path.with_stem(f"{saved.path.stem}-{name}"))
            edit(read_image(saved.path), draws).save(paths[-1])
    return [str(path) for path in paths]


def tile(result: FileResult) -> Tile:
    path, reading = Path(result.path), result.reading
    assert reading is not None
    edit = next((name for name in EDITS if path.stem.endswith(name)), "as made")
    payload = reading.payload.hex() if reading.payload else ""
    caption = f"{path.parent.name}, {edit}\n{reading.verdict}\np = {reading.p_value:.1g}  {payload}"
    return Tile(read_image(path), caption, "darkgreen" if reading.marked else "dimgray")


def mending(adapter: PipelineAdapter, path: Path) -> tuple[list[str], list[Tile]]:
    """The paper's reading of an image, stage by stage: a line of a table, and a row of pictures."""
    key, image = Key.load(PUBLIC_KEY), read_image(path)
    material = material_for(key, adapter.noise_shape(), adapter.device)
    trained = PaperRestorer.load(restorer_beside(PUBLIC_KEY), key, adapter.device)
    assert isinstance(trained.network, NoiseRestorer)
    pixels = to_pixels([image])
    [noise] = inversion.invert_fully(adapter, pixels, inversion.FULL_INVERSION_STEPS)
    [encoded] = adapter.encode(inpainted(pixels))
    restored = restore(noise, encoded, trained.network, material)
    before, after = read(noise, key, DEFAULT_RATE), read(noise, key, DEFAULT_RATE, trained, encoded)
    p_values = (
        before.p_value,
        math.exp(min(0, restored.log_p_value)),
        ring_test(restored.noise, key, material)[1],
        after.p_value,
    )
    bits = [f"{each.bit_accuracy:.0%}" for each in (before, after)]
    verdict = "marked" if after.p_value <= DEFAULT_RATE else "not found"
    name = f"{path.parent.name}/{path.stem}"

    def sign_tile(signs: Tensor, caption: str) -> Tile:
        return Tile(to_images(signs * 2.0 - 1)[0], caption)

    def ring_tile(cells: Tensor, caption: str) -> Tile:
        spectrum = shifted_spectrum(cells[None] - cells[-1].mean()).real.cpu()
        ring = spectrum * disc(*spectrum.shape[1:])
        middle = to_images((ring / ring.abs().max()).expand(1, 3, -1, -1))[0]
        return Tile(ImageOps.crop(middle, middle.width // 2 - 2 * RADIUS), caption)

    tiles = [
        Tile(image, f"{path.stem}\n{verdict}"),
        sign_tile(noise[None] > 0, f"inverted signs\n{bits[0]} of the bits right"),
        sign_tile(
            redrawn(restored.noise[None], material), f"restored\n{bits[1]} of the bits right"
        ),
        sign_tile(material.sign_map[None], "the key's sign map"),
        ring_tile(restored.noise, "restored ring"),
        ring_tile(write_ring(material.signs[None], material)[0], "the key's ring"),
    ]
    return [name, *bits, *(f"{each:.1g}" for each in p_values), verdict], tiles


@plain_warnings()
def main(out: Path) -> None:
    terminal.quieten_libraries()
    out.mkdir(parents=True, exist_ok=True)
    run = Path(tempfile.mkdtemp(prefix="", dir=out))
    tiles: list[Tile] = []
    keyfiles = {"pilot": run / "pilot.key", "paper": PUBLIC_KEY}
    Key.generate().save(keyfiles["pilot"])
    pipeline = LazyPipeline(MODEL)
    for scheme, note in SCHEMES.items():
        keyfile, ledger = keyfiles[scheme], run / f"{scheme}.db"
        with Ledger(ledger, create=True) as records:
            marker = Marker(pipeline, Key.load(keyfile), ledger=records)
            paths = make_images(marker, run / scheme, 3, mark=True)
            paths += make_images(marker, run / f"unmarked-{scheme}", 1, mark=False)
        print(f"\n{scheme}: {note}")
        # Only the published method has to run the model backwards.
        scan = Scan(keys=[keyfile], model=MODEL if scheme == "paper" else None, ledger=ledger)
        results, table = list[FileResult](), VerdictTable()
        summary = run_scan(scan, paths, on_result=results.append)
        for result in results:
            table.add(result)
        table.conclude(summary)
        tiles += map(tile, results)
    sheet = run / "contact-sheet.png"
    contact_sheet(tiles, len(EDITS) + 1, (160, 160)).save(sheet)
    moved = [path for edit in ("rotated", "cropped") for path in run.glob(f"*paper/*-{edit}.png")]
    lines, rows = zip(*(mending(pipeline.adapter, path) for path in sorted(moved)), strict=True)
    print(
        "\nThe paper's restorer mends the signs, and its fuser joins their p-value to the ring's:"
    )
    terminal.print_table(STAGES, lines)
    mended = run / "restorer.png"
    contact_sheet([each for row in rows for each in row], len(rows[0]), (160, 160)).save(mended)
    print(f"\nThe pilot key, ledgers and images are in {run}. Look at {sheet} and {mended}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
