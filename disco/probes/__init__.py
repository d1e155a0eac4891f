"""The questions put about one frame, and what their replies amount to.

A probe sees a model only through `ask`, so the same code drives a run, counts its queries in
advance, and reads it back from its log.
"""

from disco.probes.knobs import turn_knobs
from disco.probes.naming import Answer, Ask, name
from disco.probes.rivals import try_rivals
from disco.probes.settings import EXTRA_PROBES, Probes
from disco.probes.subjects import Measure, Subject

__all__ = [
    "EXTRA_PROBES",
    "Answer",
    "Ask",
    "Measure",
    "Probes",
    "Subject",
    "name",
    "try_rivals",
    "turn_knobs",
]
