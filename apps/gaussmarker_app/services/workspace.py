"""What the tabs need beyond the API's backend: a data folder, and models."""

import time
from collections.abc import Callable
from dataclasses import replace

from gaussmarker import Key, Ledger, Marker
from gaussmarker.credentials import create_test_chain
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.schemes.keys import default_keyfile
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.ledger import Erased
from gaussmarker_app.services.scratch import Scratch
from gaussmarker_app.services.stress import StressTest
from gaussmarker_app.services.visits import Visits
from gaussmarker_app.services.workers import Workers
from gaussmarker_app.settings import AppSettings

SCHEMES = {"pilot": "Ours (pilot)", "paper": "GaussMarker as published"}
VISIT_SECONDS, PUBLIC_VISIT_SECONDS = 6 * 60 * 60, 10 * 60


def _with_defaults(settings: AppSettings) -> AppSettings:
    """The settings, with files in the data folder for the ledger and keys that were not named."""
    data = settings.data
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not settings.ledger:
        Ledger(data / "ledger.db", create=True).close()
        settings = replace(settings, ledger=str(data / "ledger.db"))
    if settings.keys:
        return settings
    settings = replace(settings, keys=[default_keyfile(data, scheme) for scheme in SCHEMES])
    if settings.certificate or settings.signing_key:
        return settings
    folder = data / "certificate"
    if not folder.exists():
        create_test_chain(folder)
    if settings.marks:
        chain, key = folder / "test-chain.pem", folder / "test-key.pem"
        settings = replace(settings, certificate=chain, signing_key=key)
    return replace(settings, trust=[*settings.trust, folder / "test-root.pem"])


class Workspace(Backend):
    """With no key given, it makes one of each scheme and a test certificate in the data folder.

    Attributes:
        markers: By scheme, under its first key. A public server has none.
        visits: A public server's are kept apart, so that it can never show the owner's.
        drawing, reading, sampling, asking: The workers that draw with the model, mark and verify
            pictures, take frames from videos, and ask audits.
        after_erasing: Each is told of erased records, and takes them off its pages.
    """

    settings: AppSettings
    ledger: Ledger
    source: LazyPipeline

    def __init__(self, settings: AppSettings, scratch: Scratch) -> None:
        super().__init__(_with_defaults(settings))
        self.scratch, self.audits = scratch, settings.data / "audits"
        owners, strangers = settings.data / "visits", settings.data / "public-visits"
        self.visits = Visits(strangers if settings.public else owners)
        scratch.lifetimes.update({owners: VISIT_SECONDS, strangers: PUBLIC_VISIT_SECONDS})
        scratch.sweep(time.time())
        self.after_erasing: list[Callable[[Erased], None]] = []
        self.pipeline_options = {"num_inference_steps": settings.steps} if settings.steps else {}
        self.markers = {
            key.scheme: Marker(self.source, key, ledger=self.ledger, signer=self.signer)
            for key in reversed(self.keys.values())
            if not settings.public
        }
        self.drawing, self.reading = Workers(1), Workers(settings.concurrency)
        self.sampling, self.asking = Workers(1), Workers(1)

    def close(self) -> None:
        pools = self.asking, self.sampling, self.drawing, self.reading
        for workers in pools:
            workers.stop_all()
        for workers in pools:
            workers.close()
        super().close()

    @property
    def takes_prompt(self) -> bool:
        return self.source.adapter.cell_pixels > 1

    @property
    def takes_image(self) -> bool:
        return self.source.adapter.edits({"image": None})

    def stress_test(self, scheme: str) -> StressTest:
        """It searches as Verify does, under throwaway keys, since nothing is recorded.

        A restorer that is bound to its key needs that key, alone and at the scheme's own rate.
        """
        own = self.markers[scheme].key if scheme in self.markers else None
        restorer = self.restorer_for(own) if own else None
        if own and restorer and not registry.scheme(scheme).key_free_restorer:
            return StressTest(self.source, own, restorer, [], None, **self.pipeline_options)
        others = [Key.generate(each.scheme) for each in self.keys.values() if each is not own]
        key, fpr = Key.generate(scheme), self.verifier.setup().fpr
        return StressTest(self.source, key, restorer, others, fpr, **self.pipeline_options)
