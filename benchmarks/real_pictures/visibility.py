"""How much of a mark in the pixels can be seen, by butteraugli's 3-norm and by PSNR.

    python -m benchmarks.real_pictures.visibility PICTURES PHOTOGRAPHS MARKED DRAWINGS

MARKED is the folder that `marking` wrote. DRAWINGS is a folder of your own, which made-up ones
bring to 30. It needs `butteraugli_main`, from Debian's libjxl-devtools. A picture with alpha is
laid over white and over black, and the worse counts. Its PSNR is over its visible pixels.
"""

import io
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.real_pictures import drawings, marking
from gaussmarker import ImageError, Marker, find_images
from gaussmarker._common import terminal

DRAWINGS = 30


def butteraugli(*both: Image.Image) -> float:
    norms = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("a.ppm", "b.ppm")]
        for ground in ["white", "black"] if both[0].has_transparency_data else ["white"]:
            for picture, path in zip(both, paths, strict=True):
                backdrop = Image.new("RGBA", picture.size, ground)
                Image.alpha_composite(backdrop, picture.convert("RGBA")).convert("RGB").save(path)
            command = ["butteraugli_main", *map(str, paths), "--pnorm", "3"]
            said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            norms.append(float(said.split()[-1]))
    return max(norms)


def looks(original: Image.Image, copy: Image.Image) -> tuple[float, float]:
    before, after = (np.asarray(each.convert("RGBA"), float) for each in (original, copy))
    opacity = before[..., 3] / 255
    power = np.average(((before - after)[..., :3] ** 2).mean(2), weights=opacity)
    return butteraugli(original, copy), 10 * np.log10(255**2 / power)


def main(pictures: Path, photographs: Path, out: Path, own: Path) -> None:
    rows = defaultdict[str, list[tuple[float, float]]](list)
    for each in marking.marked(pictures, photographs, out):
        rows[each.kind].append(looks(each.original, Image.open(each.path)))
    given = [(Path(path).stem, Image.open(path)) for path in find_images([own])]
    refused = faint = 0
    for index, (name, picture) in enumerate([*given, *drawings.made_up(DRAWINGS - len(given))]):
        try:
            made = Marker(None, marking.KEYS[index % len(marking.KEYS)]).mark([picture])
        except ImageError:
            refused += 1
            continue
        faint += made.problems[0] is not None
        (out / f"drawing-{name}.png").write_bytes(made.files[0])
        rows["drawings"].append(looks(picture, Image.open(io.BytesIO(made.files[0]))))
    rows["all"] = [pair for pairs in rows.values() for pair in pairs]
    table = []
    for kind, pairs in rows.items():
        norms, psnrs = np.array(pairs).T
        figures = (
            f"{np.median(norms):.2f} ({norms.max():.2f})",
            f"{psnrs.mean():.1f} ({psnrs.min():.1f})",
        )
        table.append([kind, str(len(pairs)), *figures])
    terminal.print_table(["Pictures", "Count", "Median 3-norm (most)", "Mean PSNR (least)"], table)
    print(f"Of {DRAWINGS} drawings, {refused} were refused, and {faint} got a faint mark.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
