"""How much callers may ask for."""

import ipaddress
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from gaussmarker.errors import UserError

MB = 1_000_000
MINUTE = 60
MOST_WAITING = 64
# On the page, an image takes an upload and a call. Twice that lets the images' limit speak first.
REQUESTS_AN_IMAGE = 4


class RateLimitError(UserError):
    """The same request will be let through after `seconds`."""

    def __init__(self, limit: str, seconds: int) -> None:
        super().__init__(f"{limit}; try again in {seconds} second{'s' * (seconds != 1)}.")
        self.seconds = seconds


class UnavailableError(UserError):
    """All that a stranger is told of a failure of the server's own."""

    def __init__(self) -> None:
        super().__init__("The server cannot answer just now; try again later.")


def _network(address: str) -> str:
    """One IPv6 subscriber holds a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


class RateLimit:
    """Lets each address spend so many `units` in any minute, and then forgets it."""

    def __init__(
        self, per_minute: int, units: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._most, self._units, self._clock = per_minute, units, clock
        self._spent: OrderedDict[str, list[float]] = OrderedDict()
        self._lock = threading.Lock()

    def spend(self, address: str, count: int = 1) -> None:
        """Spend all of `count`, or raise `UserError` and spend none."""
        network, limit = _network(address), f"The limit is {self._most} {self._units} a minute"
        if count > self._most:
            raise UserError(f"{limit}, and this counts as {count:,}; send fewer at once.")
        with self._lock:
            now = self._clock()
            while self._spent and next(iter(self._spent.values()))[-1] <= now - MINUTE:
                self._spent.popitem(last=False)
            times = [each for each in self._spent.get(network, []) if each > now - MINUTE]
            if (excess := len(times) + count - self._most) > 0:
                raise RateLimitError(limit, math.ceil(times[excess - 1] + MINUTE - now))
            if count:
                self._spent[network] = times + [now] * count
                self._spent.move_to_end(network)

    def refund(self, address: str) -> None:
        """Give back the unit that the address has just spent."""
        with self._lock:
            network = _network(address)
            if len(self._spent.get(network, [])) > 1:
                self._spent[network].pop()
            else:
                self._spent.pop(network, None)
