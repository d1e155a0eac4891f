"""Find what was altered, dropped or reordered in a run's folder, and give the run's digest.

The hashes have no key, so whoever holds the folder can rewrite them all. They bind only once the
digest has been given to someone else.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disco.runs import log, manifest
from disco.runs.chain import Chain, hashed
from disco.runs.record import image_path, run_folders
from gaussmarker.errors import UserError

BINDING = (
    "The digest binds only once it has been given to someone else: until then, whoever holds the "
    "folder can rewrite its answers and its hashes together."
)


@dataclass(frozen=True)
class Check:
    """What `check_run` found.

    Attributes:
        digest: A SHA-256 over the works, the settings, the frames and every reply, in order.
        problems: A sentence for each thing that was altered.
        unchained: Replies from version 1 that no later hash covers, so that only a digest can
            show a change in them.
    """

    digest: str
    replies: int
    frames: int
    unchained: int
    problems: list[str]


def check_run(folder: str | os.PathLike[str], digest: str | None = None) -> Check:
    """Check a run, or a folder of runs, and compare it with a `digest` that was taken earlier."""
    wanted = digest and "".join(digest.lower().split())
    if wanted is not None and not re.fullmatch("[0-9a-f]{64}", wanted):
        raise UserError("That is not a digest; give all 64 hex digits that the report shows.")
    top = Path(folder)
    checks = [_check(each, "" if each == top else f"{each.name}: ") for each in run_folders(top)]
    if not checks:
        raise manifest.no_run(top)
    digests = sorted(each.digest for each in checks)
    digest = digests[0] if len(digests) == 1 else hashed(digests)
    problems = [problem for each in checks for problem in each.problems]
    if wanted and wanted != digest:
        problems.append(
            "The digest is not the one given: the run has been altered or continued since that "
            "one was taken, or is another run."
        )
    return Check(
        digest,
        sum(each.replies for each in checks),
        sum(each.frames for each in checks),
        sum(each.unchained for each in checks),
        problems,
    )


def log_problems(chain: Chain, seals: Sequence[manifest.Seal]) -> Iterator[str]:
    for number in chain.broken:
        yield f"Line {number} of {log.NAME} was altered or moved, or a line before it was dropped."
    if (sealed := max((seal.lines for seal in seals), default=0)) > chain.lines:
        yield f"{log.NAME} has {chain.lines} lines, and had {sealed}."
    elif not chain.broken and any(chain.heads[seal.lines] != seal.chain for seal in seals):
        yield f"{log.NAME} no longer holds the lines that it held when a run ended."


def _check(folder: Path, prefix: str) -> Check:
    chain, pictures = _followed(folder / log.NAME)
    fields = manifest.stored_fields(folder)
    try:
        stored = manifest.RunManifest.of(fields)
    except ValueError:
        stored, fields = None, {}
    problems = list(log_problems(chain, stored.seals if stored else ()))
    if stored is None:
        problems.append(f"{manifest.NAME} is gone or damaged.")
    else:
        is_old = stored.version == 1 and "checksum" not in fields and chain.unlinked == chain.lines
        if not is_old and fields.get("checksum") != manifest.checksum(fields):
            problems.append(
                f"{manifest.NAME}, which lists the works and their frames, was altered."
            )
        unrelated = [sha256 for each in stored.models.values() for sha256 in each.unrelated]
        pictures |= {name: name for name in [*(f.sha256 for f in stored.frames), *unrelated]}
    for name, sha256 in sorted(pictures.items()):
        path = image_path(folder, name)
        if not path.is_file():
            problems.append(f"The frame shown/{path.name} is gone.")
        elif sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            problems.append(f"The frame shown/{path.name} was altered.")
    plan = {name: value for name, value in fields.items() if name not in ("seals", "checksum")}
    is_covered = chain.unlinked < chain.lines or (stored and stored.seals)
    return Check(
        hashed([plan, chain.heads[-1]]),
        chain.lines,
        len(pictures),
        0 if is_covered else chain.unlinked,
        [prefix + problem for problem in problems],
    )


def _followed(path: Path) -> tuple[Chain, dict[str, str | None]]:
    """Unlike `QueryLog`, read on past damage. Also give each picture's hash by its name, if known."""
    chain, pictures = Chain(), dict[str, str | None]()
    if not path.exists():
        return chain, pictures
    with path.open("rb") as file:
        for line in file:
            if not line.strip() or not (line.endswith(b"\n") or log.is_whole(line)):
                continue  # A kill tore the last line, which was never a reply.
            try:
                entry = dict(json.loads(line))
                pictures |= _pictures(entry)
                log.parsed(entry)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                entry = {"damaged": line.hex(), "chain": _stated_link(line)}
            chain.add(entry)
    return chain, pictures


def _stated_link(line: bytes) -> str:
    link = re.search(rb'"chain": ?"([0-9a-f]{64})"', line)
    return link[1].decode() if link else ""


def _pictures(entry: Mapping[str, Any]) -> dict[str, str | None]:
    names = filter(None, [entry["image"], *entry.get("more_images", ())])
    return {
        name: entry.get("image_sha256") if "-" in name else name
        for name in names
        if re.fullmatch(r"[0-9a-f]{64}(-\d+)?", name)
    }
