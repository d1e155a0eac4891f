"""Early stopping's error rates, in simulation.

python -m benchmarks.early_stopping [--audits 500]
"""

from itertools import product

import numpy as np
import typer

from disco.scoring import inference
from disco.scoring.rules import FDR, TOLERANCE, USUAL_SCENES
from disco.scoring.stopping import Stopper, anytime_p_value
from gaussmarker._common import terminal

WORKS, KNOWN_SHARE = 40, 0.6


def simulated(
    known: int, works: int, audits: int, draws: np.random.Generator, refused: float = 0
) -> np.ndarray:
    """For each audit: its share of false discoveries, and of known works found.

    The other works are named exactly as often as the tolerance allows, which is the worst case.
    The model refuses the share `refused` of the scenes that it would get wrong, so that works which
    would have been futile are asked about for longer.
    """
    is_known, rates = np.arange(works) < known, []
    for _ in range(audits):
        shares = np.where(is_known, KNOWN_SHARE, TOLERANCE)[:, None]
        named = (draws.random((works, USUAL_SCENES)) < shares).tolist()
        declined = draws.random((works, USUAL_SCENES)) < refused
        seen: dict[str, list[bool]] = {str(work): [] for work in range(works)}
        stopper = Stopper({work: [[hit] for hit in named[int(work)]] for work in seen})
        while asked := stopper.next_round():
            for work, hit in asked.items():
                is_open = not hit and declined[int(work), len(seen[work])]
                stopper.record(work, "open" if is_open else "answered", hit)
                seen[work].append(hit)
        p_values = [anytime_p_value(each, USUAL_SCENES) for each in seen.values()]
        flagged = inference.adjust(p_values) <= FDR
        false, found = flagged[~is_known].sum(), flagged[is_known].sum()
        rates.append([false / max(1, flagged.sum()), found / (known or np.nan)])
    return np.array(rates)


def main(audits: int = 500) -> None:
    draws, table = np.random.default_rng(0), []
    for refused, (known, size, times) in product(
        (0, 0.9), ((0, 1, 10), (0, WORKS, 1), (10, WORKS, 1))
    ):
        if count := audits * times:
            rates = 100 * simulated(known, size, count, draws, refused)
            cells = (f"{x.mean():.2f} ± {x.std() / count**0.5:.2f}" for x in rates.T)
            table.append([str(size), str(known), f"{refused:.0%}", str(count), *cells])
    terminal.print_table(
        ["Works", "known", "Misses refused", "Audits", "False discoveries, %", "Found, %"], table
    )


if __name__ == "__main__":
    typer.run(main)
