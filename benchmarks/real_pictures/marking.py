"""What `mark` costs the eye and the processor, and what its mark survives, from saved files.

    python -m benchmarks.real_pictures.marking PICTURES PHOTOGRAPHS OUT

PHOTOGRAPHS is any folder of photographs, to which some of scikit-image's are added. OUT keeps the
marked files and a ledger of them, which the other benchmarks read.
"""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
from PIL import Image
from skimage import data, metrics

from benchmarks.real_pictures import fit, tallies
from benchmarks.real_pictures.tallies import Outcome, shares
from gaussmarker import Key, Ledger, Marker, Verifier, find_images
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import encode_image, read_image
from gaussmarker.bench import dry_run
from gaussmarker.issuing.checking import Checker
from gaussmarker.issuing.drafts import Mark, Terms

KEYS = [Key(secret=bytes([number]) * 32, version=2) for number in range(tallies.KEYS)]
BUNDLED = "astronaut", "camera", "coffee", "immunohistochemistry", "retina", "rocket"
EDITS = {**dry_run.EDITS, "halved": edits.resize(0.5)}


@dataclass(frozen=True)
class Marked:
    kind: str
    original: Image.Image
    path: Path
    key: Key
    payload: bytes


def originals(pictures: Path, photographs: Path) -> Iterator[tuple[str, str, Image.Image]]:
    for each in fit.usable_pictures(pictures):
        yield "generated", each.path.stem, each.image
    for path in find_images([photographs]):
        yield "photographs", Path(path).stem, read_image(path)
    for name in BUNDLED:
        yield "photographs", name, Image.fromarray(getattr(data, name)()).convert("RGB")


def marked(pictures: Path, photographs: Path, out: Path) -> Iterator[Marked]:
    """The keys take turns. What OUT already holds is kept."""
    out.mkdir(parents=True, exist_ok=True)
    with Ledger(out / "ledger.db", create=True) as ledger:
        for index, (kind, name, picture) in enumerate(originals(pictures, photographs)):
            key, path = KEYS[index % len(KEYS)], out / f"{name}.png"
            if not path.exists():
                made = Marker(None, key, ledger=ledger).mark([picture], fields={"name": name})
                path.write_bytes(made.files[0])
            [record] = ledger.search(fields={"name": name}, limit=1)
            yield Marked(kind, picture, path, key, record.payload)


def quality(*both: Image.Image) -> tuple[float, float]:
    """The PSNR, and the SSIM of the luma."""
    psnr = metrics.peak_signal_noise_ratio(*map(np.asarray, both))
    return psnr, metrics.structural_similarity(*(np.asarray(one.convert("L")) for one in both))


def seconds(each: Marked) -> tuple[float, float, float]:
    """To decode the PNG, to mark it and encode the result, and to check an image that is marked."""
    file, times = encode_image(each.original), [process_time()]
    Image.open(io.BytesIO(file)).load()
    times.append(process_time())
    made = Marker(None, each.key).mark([file])
    assert made.files
    times.append(process_time())
    payload = made.payloads[0] or b""
    checker = Checker(each.key, Verifier(each.key), None, Terms(None, {}))
    checker.meets_margin(read_image(made.files[0]), Mark(payload, payload, b"", 2))
    decoding, marking, checking = np.diff([*times, process_time()]).tolist()
    return decoding, marking, checking


def main(pictures: Path, photographs: Path, out: Path) -> None:
    system.reuse_freed_memory()
    columns, times = dict[str, list[list[Outcome]]](), list[tuple[float, float, float]]()
    looks = dict[str, list[tuple[float, float]]]()
    for index, each in enumerate(marked(pictures, photographs, out)):
        picture, verify = read_image(each.path), Verifier(each.key).verify
        readings = (verify(edit(picture, np.random.default_rng(index))) for edit in EDITS.values())
        row = [Outcome.of(KEYS.index(each.key), reading, each.payload) for reading in readings]
        assert not any(outcome.wrong for outcome in row)
        columns.setdefault(each.kind, []).append(row)
        looks.setdefault(each.kind, []).append(quality(each.original, picture))
        if picture.size == (1024, 1024) and len(times) < 5:
            times.append(seconds(each))
    cells = (map(shares, zip(*rows, strict=True)) for rows in columns.values())
    terminal.print_table(["Found/payload, %", *columns], zip(EDITS, *cells, strict=True))
    for kind, pairs in looks.items():
        psnr, ssim = np.array(pairs).T
        print(f"{len(pairs)} {kind}: PSNR {psnr.mean():.1f} (least {psnr.min():.1f}),", end=" ")
        print(f"SSIM {ssim.mean():.4f} (least {ssim.min():.4f})")
    decoding, marking, checking = map(median, zip(*times, strict=True))
    print(
        f"At 1024x1024: decoding {decoding:.3f} s, marking {marking:.2f} s, checking {checking:.3f} s."
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
