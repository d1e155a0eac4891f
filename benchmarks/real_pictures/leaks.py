"""Whose copy leaked: small crops, prints and blends, among 50 customers a picture and 10,000 originals.

    python -m benchmarks.real_pictures.leaks PHOTOGRAPHS OTHERS OUT [ROUNDS]

Each photograph is shrunk to 1,024 pixels, and every leak is a JPEG of quality 70. Four customers' copies
are marked. The other 46 have records with the serials that marking would give them, and the first
one's fingerprint. OTHERS is a folder of other photographs: 40 are indexed, and 20 more are strangers.
The rest of the originals are stand-ins: the features of those 40, shuffled, with an eighth of their
bits flipped. OUT keeps the files, the ledger and the index.
"""

import os
import secrets
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.real_pictures.grounds import printed
from benchmarks.real_pictures.marking import KEYS, SIDE, tilted_part, within
from gaussmarker import Ledger, Marker, MarkWarning, Verifier, find_images
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import read_image
from gaussmarker.issuing.issuer import Issuer
from gaussmarker.ledger.fingerprint import pixels_sha256
from gaussmarker.verification.originals import index
from gaussmarker.verification.originals.cache import opened_cache
from gaussmarker.verification.originals.collection import Originals
from gaussmarker.verification.results import stamp_of

KEY = KEYS[0]
CUSTOMERS, MARKED, ORIGINALS, INDEXED, STRANGERS = 50, 4, 10_000, 40, 20
Draws = np.random.Generator


class Leak(NamedTuple):
    name: str
    picture: Image.Image
    customers: Sequence[int]
    with_originals: bool = True


def sell(photograph: Path, out: Path, ledger: Ledger) -> list[Image.Image]:
    """Keep its original, record all its customers, and give the copies that are marked."""
    name, marker = photograph.stem, Marker(None, KEY, ledger=ledger)
    paths = [out / f"{name}-{number}.png" for number in range(MARKED)]
    if not paths[-1].exists():
        original = within(read_image(photograph), SIDE)
        original.save(out / "masters" / f"{name}.png", compress_level=1)
        orders = [{"picture": name, "customer": str(number)} for number in range(CUSTOMERS)]
        made = [marker.mark([original], fields=each)[0] for each in orders[:MARKED]]
        issuer, pixels, records = Issuer(KEY, Verifier(KEY)), pixels_sha256(original), []
        for fields in orders[MARKED:]:
            mark = issuer.pixel_mark(pixels, None, fields)
            own: dict[str, object] = {
                "id": secrets.token_hex(16),
                "fields": fields,
                "code": mark.code,
            }
            own |= {"payload": mark.payload, "serial": mark.serial}
            own |= {each: secrets.token_hex(32) for each in ("file_sha256", "pixels_sha256")}
            records.append(made[0].records[0].model_copy(update=own))
        ledger.add(records)
        for path, each in zip(paths, made, strict=True):
            path.write_bytes(each.file)
    return [read_image(each) for each in paths]


def add_other_originals(others: Sequence[str], masters: Path) -> None:
    """Links to real files, of which all but the first few get stand-ins in the index."""
    count = ORIGINALS - len(os.listdir(masters))
    links = [str(masters / f"other-{number}.jpg") for number in range(count)]
    if not links:
        return
    for number, link in enumerate(links):
        os.symlink(os.path.abspath(others[number % len(others)]), link)
    real, draws, started = links[: len(others)], np.random.default_rng(0), time.process_time()
    Originals(real)
    print(f"Indexing took {(time.process_time() - started) / len(real):.2f} s an original.")
    with opened_cache() as cache:
        cache._database.execute("PRAGMA synchronous = OFF")
        pool = np.frombuffer(b"".join(cache.get(x, stamp_of(x)) or b"" for x in real), index.ENTRY)
        for link in links[len(real) :]:
            entries = pool[draws.integers(len(pool), size=index.FEATURES)]
            noise = np.frombuffer(draws.bytes(3 * entries.nbytes), index.ENTRY).reshape(3, -1)
            for name in "word", "signature":
                entries[name] ^= np.bitwise_and.reduce(noise[name])
            cache.put(link, stamp_of(link), entries.tobytes())


def tilted_crop(picture: Image.Image, area: float, draws: Draws) -> Image.Image:
    """By up to 15°, at most twice as long as it is wide, and not rescaled."""
    while True:
        crop = tilted_part(15, area)(picture, draws)
        if max(crop.size) <= 2 * min(crop.size):
            return crop


def blend(copies: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.mean(np.array(copies), 0).round().astype(np.uint8))


def leaks(copies: Sequence[Image.Image], rounds: int, draws: Draws) -> Iterator[Leak]:
    for turn in range(rounds):
        number = turn % MARKED
        for area in 0.1, 0.03:
            yield Leak(
                f"a tilted crop to {area:.0%}", tilted_crop(copies[number], area, draws), [number]
            )
        yield Leak("a photograph of a print", printed(copies[number], draws), [number])
    spliced, half = copies[0].copy(), (0, 0, copies[0].width // 2, copies[0].height)
    spliced.paste(copies[1].crop(half))
    for with_originals in True, False:
        for count in range(2, MARKED + 1):
            yield Leak(f"a blend of {count}", blend(copies[:count]), range(count), with_originals)
        yield Leak("half of each of 2", spliced, range(2), with_originals)
        yield Leak("150 pixels", within(copies[2], 150), [2], with_originals)


def time_strangers(verifiers: dict[str, Verifier], strangers: Sequence[str]) -> None:
    seconds, alike = defaultdict[str, list[float]](list), 0
    for path in strangers:
        for name, verifier in verifiers.items():
            started = time.process_time()
            reading = verifier.verify(path)
            seconds[name].append(time.process_time() - started)
            alike += reading.marked or bool(reading.resembles)
    for name, each in seconds.items():
        print(f"A stranger took a median of {median(each):.3f} s {name}.")
    print(f"{alike} of those readings had a mark or a resemblance.")


def main(photographs: Path, folder: Path, out: Path, rounds: int = 4) -> None:
    system.reuse_freed_memory()
    warnings.simplefilter("ignore", MarkWarning)
    os.environ["XDG_CACHE_HOME"] = str(out.absolute() / "cache")
    (masters := out.absolute() / "masters").mkdir(parents=True, exist_ok=True)
    others, ledger = list(find_images([folder])), Ledger(out / "ledger.db", create=True)
    sold = {Path(x).stem: sell(Path(x), out, ledger) for x in find_images([photographs])}
    add_other_originals(others[:INDEXED], masters)
    Originals([masters])
    started = time.process_time()
    plain, full = Verifier(KEY, ledger=ledger), Verifier(KEY, ledger=ledger, originals=[masters])
    print(f"The index of {ORIGINALS:,} opened in {time.process_time() - started:.1f} s.")
    counts, seconds = defaultdict[str, Counter[str]](Counter), defaultdict[str, list[float]](list)
    for number, (name, copies) in enumerate(sold.items()):
        draws = np.random.default_rng(number)
        for leak in leaks(copies, rounds, draws):
            picture = edits.compress("JPEG", 70)(leak.picture, draws)
            started = time.process_time()
            reading = (full if leak.with_originals else plain).verify(picture)
            label = leak.name + ("" if leak.with_originals else ", with no original")
            seconds[label].append(time.process_time() - started)
            marks = [each for each in reading.marks if each.record]
            named = {tuple(each.record.fields.values()) for each in marks if each.record}
            guilty, row = {(name, str(each)) for each in leak.customers}, counts[label]
            row["tried"] += 1
            row["all named"] += guilty <= named
            row["only resembles"] += bool(reading.resembles)
            row["innocents tested"] += (CUSTOMERS - len(guilty)) * bool(named or reading.resembles)
            row["innocents named"] += len(named - guilty)
            row["not `edited`"] += any(each.match != "edited" for each in marks)
            row["parts shown"] += any(each.changed for each in marks)
    rows = ([x, *map(str, row.values()), f"{median(seconds[x]):.2f}"] for x, row in counts.items())
    terminal.print_table(["Leak", *next(iter(counts.values())), "median s"], rows)
    verifiers = {"with no ledger": Verifier(KEY), "with the ledger": plain, "with originals": full}
    time_strangers(verifiers, others[INDEXED : INDEXED + STRANGERS])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), *map(int, sys.argv[4:]))  # type: ignore[arg-type]
