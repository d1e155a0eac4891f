"""What an audit would ask, of whom, and at what cost."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel

import disco
from disco.audit.audit import check_model
from disco.audit.costs import Estimate, pricing_of
from disco.models import Model
from disco.models.prices import FREE
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit import drafts
from gaussmarker_app.services.audit.models import OfferedModels


class Choices(BaseModel, frozen=True):
    """The page's settings for a new audit. The last three are as they were typed."""

    models: list[str]
    captions: bool
    consent: bool
    max_cost: str
    max_tokens: str
    cutoff: str

    def opened(self, offered: OfferedModels) -> list[Model]:
        if not self.models:
            raise UserError("No model is chosen; tick one or more.")
        return [offered.open(name) for name in self.models]

    def probes(self, offered: OfferedModels) -> list[disco.Probes]:
        """For each model. Its own limit on tokens goes before the page's."""
        typed = self.max_tokens.strip()
        if not (typed.isdecimal() and len(typed) < 8 and int(typed)):
            raise UserError("The longest answer is no number of tokens; write it like 128.")
        limits = (offered.settings[name].max_tokens or int(typed) for name in self.models)
        return [disco.Probes(captions=self.captions, max_tokens=each) for each in limits]

    def day(self) -> date | None:
        try:
            return date.fromisoformat(self.cutoff.strip()) if self.cutoff.strip() else None
        except ValueError:
            raise UserError("The training cutoff is no date; write it like 2024-06-30.") from None


@dataclass(frozen=True)
class Share:
    """One model's queries that are still to be made."""

    model: Model
    estimate: Estimate

    @classmethod
    def of(cls, audit: disco.Audit) -> "Share":
        return cls(audit.model, audit.estimate())

    @property
    def is_free(self) -> bool:
        return pricing_of(self.model) is FREE

    @property
    def obstacle(self) -> str | None:
        """Why the model cannot be asked, such as a missing key."""
        try:
            check_model(self.model, None)
        except UserError as error:
            return str(error)
        return None


def cost_limit(typed: str) -> float | None:
    """In US dollars. A comma could part the cents or the thousands, so it is refused."""
    if not (amount := typed.strip().removeprefix("$").strip()):
        return None
    if not amount.replace(".", "", 1).isdecimal() or len(amount) > 15:
        raise UserError("The limit on the cost is no amount of dollars; write it like 2.50.")
    return float(amount)


def check_asking(models: Sequence[Model], max_cost: float | None, consent: bool) -> None:
    for model in models:
        check_model(model, max_cost)
    places = dict.fromkeys(filter(None, (model.destination for model in models)))
    if places and not consent:
        raise UserError(
            f"The frames would go to {' and '.join(places)}; tick that they may leave this machine."
        )


@dataclass(frozen=True)
class Plan:
    """What starting would ask.

    Attributes:
        too_short: The works with too few scenes for a verdict.
        own_limits: By model, the limit on tokens that its models file sets in place of the page's.
    """

    frames: int
    shares: list[Share]
    too_short: list[disco.Work]
    own_limits: dict[str, int]

    @classmethod
    def of(cls, draft: Sequence[drafts.Entry], choices: Choices, offered: OfferedModels) -> "Plan":
        """Nothing is saved, and the works need no titles yet."""
        models, probes = choices.opened(offered), choices.probes(offered)
        with tempfile.TemporaryDirectory(dir=draft[0].job.folder.parent) as folder:
            works, frames = drafts.gathered(draft, Path(folder), described=False)
            audits = [
                disco.Audit(works, model, folder, probes=own, staged=frames)
                for model, own in zip(models, probes, strict=True)
            ]
            shares = list(map(Share.of, audits))
        own_limits = {
            model.name: own.max_tokens
            for model, own in zip(models, probes, strict=True)
            if own.max_tokens != int(choices.max_tokens)
        }
        return cls(len(frames), shares, audits[0].too_short, own_limits)
