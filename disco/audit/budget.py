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
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        if self.max_cost is not None and not 0 <= self.max_cost < math.inf:
            raise UserError(f"A cost of {self.max_cost} is no limit; give dollars, such as 5.")

    @property
    def is_used_up(self) -> bool:
        return self.queries == self.max_queries or (
            self.max_cost is not None and self.spent >= self.max_cost
        )

    def claim(self) -> bool:
        """Count a query, if one is allowed."""
        with self._lock:
            allowed = not self.is_used_up
            self.queries += allowed
            return allowed

    def pay(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars
