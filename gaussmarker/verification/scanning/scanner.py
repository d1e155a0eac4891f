"""A scan's files, opened: the part of it that reads images."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from gaussmarker._common.files import sha256
from gaussmarker._common.progress import Track, untracked
from gaussmarker.credentials import Trust
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.pipelines.loras import find_loras
from gaussmarker.schemes.keys import Key, chosen_restorer
from gaussmarker.verification.results import FileResult
from gaussmarker.verification.scanning.settings import Scan
from gaussmarker.verification.verifier import Verifier, verify_files


class Scanner:
    """It loads the model once, and reads the ledger's list of messages once.

    Args:
        base: The folder that relative paths start from, if it is not this process's own.
    """

    def __init__(self, scan: Scan, base: str = "", track: Track = untracked) -> None:
        self._base = base
        keys = [Key.load(path) for path in scan.keys]
        restorer = chosen_restorer(scan.restorer, scan.keys[0])
        beside = [chosen_restorer(None, path) for path in scan.keys]
        self._ledger = None
        if scan.ledger is not None:
            from gaussmarker.ledger import Ledger

            self._ledger = Ledger(scan.ledger, create=False)
        model = (
            None
            if scan.model is None
            else LazyPipeline(
                scan.model,
                device=scan.device,
                dtype=scan.dtype,
                offload=scan.offload,
                lora=scan.lora,
            )
        )
        trust = Trust.load(scan.trust) if scan.trust else None
        verifier = Verifier(
            keys[0],
            other_keys=keys[1:],
            ledger=self._ledger,
            originals=scan.originals,
            trust=trust,
            restorer=restorer,
            own_restorers=dict(zip(keys, beside, strict=True)),
            model=model,
            track=track,
        )
        self._search = verifier._search(
            scan.fpr, scan.sizes, scan.only_sizes, scan.region, scan.thorough
        )
        self.setup, self.batch_size = verifier.setup(scan.fpr), self._search.batch_size
        self.description: dict[str, Any] = {
            "keys": list(self.setup.key_ids),
            "model": self.setup.model,
            "fpr": self.setup.fpr,
            "sizes": [list(size) for size in scan.sizes],
            "only_sizes": scan.only_sizes,
            "region": list(scan.region) if scan.region else None,
            "thorough": scan.thorough,
            "restorer": verifier._weights_hashes(1),
            "restorer_2": verifier._weights_hashes(2),
            "ledger": self.setup.with_ledger,
            "originals": sorted(map(os.path.abspath, scan.originals)) or None,
            "trust": sorted(map(sha256, scan.trust)),
            "lora": [[sha256(path), strength] for path, strength in find_loras(scan.lora)],
        }

    def verify(self, paths: Iterable[str]) -> Iterator[FileResult]:
        return verify_files(self._search, paths, self._base)

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()
