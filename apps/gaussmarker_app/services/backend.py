"""The keys, ledger and limits that the API and the tabs share."""

from functools import cached_property

from gaussmarker import Key, Ledger, Marker, Trust, UserError, Verifier
from gaussmarker._common import terminal
from gaussmarker._common.partners import read_partners
from gaussmarker.credentials import chosen_signer
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import chosen_restorer
from gaussmarker_app.services.limits import RateLimit
from gaussmarker_app.settings import ServerSettings

# Long enough for another program's commit, and short enough for a load balancer's probe.
HEALTH_SECONDS = 1


class Backend:
    """Each part is opened once, and threads may share it.

    Attributes:
        keys: By file. All are verified against.
        image_limit: What strangers may have verified, through the page and the API together.
    """

    def __init__(self, settings: ServerSettings) -> None:
        """Open only the files that were named. A server that cannot mark starts no ledger."""
        self.settings = settings
        if settings.partners:
            read_partners(settings.partners)  # A wrong path is refused now, not at a request.
        self.keys = {path: Key.load(path) for path in settings.keys}
        self.signer = chosen_signer(settings.certificate, settings.signing_key)
        trust = Trust.load(settings.trust) if settings.trust else None
        self.source = LazyPipeline(settings.model, **settings.loading) if settings.model else None
        self.ledger = None
        if settings.ledger is not None:
            self.ledger = Ledger(settings.ledger, create=settings.marks)
        self.image_limit = RateLimit(settings.rate, "images")
        first, *others = self.keys.values()
        self.verifier = Verifier(
            first,
            other_keys=others,
            restorer=self.restorer_for(first),
            own_restorers={key: self.restorer_for(key) for key in others},
            ledger=self.ledger,
            originals=settings.originals,
            trust=trust,
            model=self.source,
            track=terminal.track,
        )

    def close(self) -> None:
        if self.ledger:
            self.ledger.close()

    def check_ledger(self) -> None:
        """Raise `LedgerError` if it cannot be read just now. A lock is not waited out."""
        if self.settings.ledger is not None:
            with Ledger(self.settings.ledger, timeout=HEALTH_SECONDS) as ledger:
                ledger.find("")

    def restorer_for(self, key: Key) -> RestorerChoice:
        """As the commands choose it. `--restorer` is the first key's."""
        index = list(self.keys.values()).index(key)
        option = None if index else self.settings.restorer
        return chosen_restorer(option, list(self.keys)[index])

    @cached_property
    def picture_marker(self) -> Marker:
        """For finished pictures. A scheme's later keys are retired, and never mark."""
        firsts = {key.scheme: key for key in reversed(self.keys.values())}
        if not (key := next(filter(pixel_scheme, firsts.values()), None)):
            raise UserError(
                "This server's key can only mark a model's noise; start it with a pilot key of up "
                "to 64 payload bits to mark pictures."
            )
        retired = list(filter(pixel_scheme, self.keys.values()))
        return Marker(None, key, other_keys=retired, ledger=self.ledger, signer=self.signer)
