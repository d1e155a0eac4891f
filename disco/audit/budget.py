"""What one command may spend, in queries and in dollars, over all its models."""

import math
import threading
from dataclasses import dataclass, field

from gaussmarker.errors import UserError


@dataclass
class Budget:
    """The caps, and what is used of them. Queries that are in flight can pass `max_cost`.

    Attributes:
        spent: US dollars, with those of earlier commands. `max_cost` holds over all of them.
        queries: Made under this budget. `max_queries` starts afresh with each command.
    """

    max_queries: int | None = None
    max_cost: float | None = None
    spent: float = 0
    queries: int = 0
    _held: dict[object, float] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        if self.max_cost is not None and not 0 <= self.max_cost < math.inf:
            raise UserError(f"A cost of {self.max_cost} is no limit; give dollars, such as 5.")

    @property
    def is_used_up(self) -> bool:
        if self.max_queries is not None and self.queries + len(self._held) >= self.max_queries:
            return True
        return self.max_cost is not None and self.spent + sum(self._held.values()) >= self.max_cost

    def hold(self, holder: object, dollars: float) -> None:
        """Keep one query back for a model's last test, unless that would leave none to ask."""
        with self._lock:
            if self.max_queries is None or self.queries + len(self._held) + 1 < self.max_queries:
                self._held = self._held | {holder: dollars}

    def claim(self, holder: object = None) -> bool:
        """Count a query, if one is allowed or was kept back for this holder."""
        with self._lock:
            allowed = holder in self._held or not self.is_used_up
            self._held = {other: cost for other, cost in self._held.items() if other is not holder}
            self.queries += allowed
            return allowed

    def pay(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars
