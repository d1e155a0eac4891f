"""When a model was asked, and what its server said of who answered."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from disco.models import Reply
from disco.works.cleaning import printable

_FIELDS = {"model": "name", "provider": "provider", "fingerprint": "fingerprint"}


@dataclass
class Serving:
    """One model's replies in a log, failures aside.

    Attributes:
        first, last: The times of the first and the last, in ISO 8601 and UTC.
        served: By `model`, `provider` and `fingerprint`, how many replies gave each value.
    """

    replies: int = 0
    first: str = ""
    last: str = ""
    served: dict[str, Counter[str]] = field(
        default_factory=lambda: {name: Counter() for name in _FIELDS}
    )

    def add(self, time: str, reply: Reply) -> None:
        if reply.outcome == "failed":
            return
        self.replies += 1
        self.first, self.last = min(self.first or time, time), max(self.last, time)
        for name, values in self.served.items():
            if value := reply.served and getattr(reply.served, name):
                values[printable(value)] += 1

    def changes(self, model: str) -> Iterator[str]:
        for name, values in self.served.items():
            if len(values) > 1:
                given = ", ".join(f"{n} from “{value[:80]}”" for value, n in values.most_common(3))
                more = f", and {len(values) - 3} more" if len(values) > 3 else ""
                yield (
                    f"The {_FIELDS[name]} that the server gave for {model} changed within the run "
                    f"(replies: {given}{more}), so its verdicts may mix versions of the model."
                )
