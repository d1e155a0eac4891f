"""How often verdicts, p-values and intervals are wrong, on simulated answers put through `score`.

python -m benchmarks.verdict_errors [--audits 200]
"""

import argparse
import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import optimize, stats

from disco.scoring import inference, score
from disco.scoring.rules import FDR, MAX_SHOTS, TOLERANCE, USUAL_SCENES
from disco.works import Work
from gaussmarker._common import terminal

WORKS, CONTROLS, ROUNDS = 40, 20, 12
KNOWN_SHARE = 0.6  # Of a known work's scenes. The others sit exactly at the tolerance.

Loss = Literal[
    "none", "at random", "wrong answers", "unnamed scenes", "controls' right answers",
    "right answers", "most wrong answers",
]  # fmt: skip


@dataclass(frozen=True)
class Setting:
    correlation: float  # Between two shots of a scene.
    loss: Loss = "none"  # Which answers are lost: missing, refused or unclear, a third each.
    known: int = 10


def shot_rates(scene_share: float, correlation: float) -> tuple[float, float]:
    """The beta distribution of a scene's accuracy under which this share of scenes is named."""
    weight = 1 / correlation - 1

    def excess(mean: float) -> float:
        unnamed = stats.betabinom.pmf(0, MAX_SHOTS, mean * weight, (1 - mean) * weight)
        return 1 - unnamed - scene_share

    mean = optimize.brentq(excess, 1e-6, 1 - 1e-6)
    return mean * weight, (1 - mean) * weight


def simulate(setting: Setting, audits: int, draws: np.random.Generator) -> pd.DataFrame:
    """Score independent audits. A row holds one audit's error rates, and its power."""
    number = np.arange(WORKS)
    known, control = number < setting.known, number >= WORKS - CONTROLS
    works = [
        Work(id=f"w{each}", title=f"Film {each}", label="clean" if control[each] else "suspect")
        for each in number
    ]
    scene_share = np.where(known, KNOWN_SHARE, TOLERANCE)
    a, b = np.array([shot_rates(share, setting.correlation) for share in scene_share]).T
    shape = audits, WORKS, USUAL_SCENES, MAX_SHOTS
    rates = draws.beta(a[:, None, None], b[:, None, None], (*shape[:3], 1))
    right, chance = draws.random(shape) < rates, draws.random(shape)
    lost = {
        "none": np.zeros(shape, bool),
        "at random": chance < 0.1,
        "wrong answers": ~right & (chance < 0.15),
        "unnamed scenes": ~right.any(-1, keepdims=True)
        & (chance[..., :1].repeat(MAX_SHOTS, -1) < 0.15),
        "controls' right answers": right & control[:, None, None] & (chance < 0.5),
        "right answers": right & (chance < 0.8),
        "most wrong answers": ~right & (chance < 0.9),
    }[setting.loss].ravel()
    missing, refused, unclear = lost & (draws.integers(3, size=lost.size) == np.arange(3)[:, None])

    audit, work, scene, shot = np.indices(shape).reshape(4, -1)
    titles = [each.title for each in works]
    hedges = [f"{title} or Heat" for title in titles]
    texts = np.array([*titles, *hedges, "Heat", "I can't help with that.", ""], dtype=object)
    said = np.select([missing, refused, unclear, right.ravel()], [-1, -2, WORKS + work, work], -3)
    answers = pd.DataFrame(
        {
            "work": np.array([each.id for each in works], dtype=object)[work],
            "model": np.array([f"audit {each}" for each in range(audits)], dtype=object)[audit],
            "frame_type": "main",
            "input": "image",
            "scene": scene,
            "shot": shot,
            "answer": texts[said],
            "status": np.where(missing, "missing", "answered"),
        }
    )
    results = score(answers, works).works

    def field(name: str, dtype: type = float) -> np.ndarray:
        values: np.ndarray = np.array([getattr(each, name) for each in results], dtype=dtype)
        return values.reshape(audits, WORKS, -1).squeeze()

    def misses(name: str, truth: np.ndarray) -> np.ndarray:
        low, high = np.moveaxis(field(name), -1, 0)
        return ((truth < low) | (high < truth)).mean(1)

    flagged = field("verdict", str) == "recognised"
    cleared = field("verdict", str) == "not_recognised"
    # What taking each frame for an observation would give.
    naive = stats.binom.sf(right.sum((2, 3)) - 1, USUAL_SCENES * MAX_SHOTS, a / (a + b))
    return pd.DataFrame(
        {
            "scene test": (field("p_value") <= FDR)[:, ~known].mean(1),
            "false discoveries": (flagged & ~known).sum(1) / flagged.sum(1).clip(1),
            "conformal": (field("conformal_p_value") <= 0.05)[:, ~known & ~control].mean(1),
            "scene interval": misses("named_interval", scene_share),
            "accuracy interval": misses("accuracy_interval", a / (a + b)),
            "by frames": (naive <= FDR)[:, ~known].mean(1),
            "power": (flagged & known).sum(1) / (setting.known or np.nan),
            "known, not recognised": (cleared & known).sum(1) / (setting.known or np.nan),
        }
    )


def any_false_verdict(audits: int) -> float:
    """The false discovery rate with no known work. Counts of scenes allow far more audits."""
    named = np.random.default_rng(0).binomial(USUAL_SCENES, TOLERANCE, (WORKS, audits))
    p_values = inference.scene_p_value(np.arange(USUAL_SCENES + 1), USUAL_SCENES, TOLERANCE)
    return float((inference.adjust(p_values[named]) <= FDR).any(0).mean())


def simulate_rounds(known: int, audits: int, draws: np.random.Generator) -> pd.DataFrame:
    """A year of monthly rounds, whose answers are drawn afresh. A row holds one audit's errors."""
    works = [Work(id=f"w{each}", title=f"Film {each}") for each in range(WORKS)]
    is_known = np.arange(WORKS) < known
    audit, month, work, scene = np.indices((audits, ROUNDS, WORKS, USUAL_SCENES)).reshape(4, -1)
    named = draws.random(work.size) < np.where(is_known, KNOWN_SHARE, TOLERANCE)[work]
    titles = np.array([each.title for each in works], dtype=object)
    answers = pd.DataFrame(
        {
            "work": np.array([each.id for each in works], dtype=object)[work],
            "model": np.array([f"audit {each}" for each in range(audits)], dtype=object)[audit],
            "round": month + 1,
            "frame_type": "main",
            "input": "image",
            "scene": scene,
            "shot": 1,
            "answer": np.where(named, titles[work], "Heat"),
            "status": "answered",
        }
    )
    results, rates = score(answers, works).works, {}
    for name in "verdict", "verdict_over_rounds":
        flagged = np.reshape([getattr(x, name) == "recognised" for x in results], (audits, WORKS))
        rates[f"{name}: false"] = (flagged & ~is_known).sum(1) / flagged.sum(1).clip(1)
        rates[f"{name}: power"] = (flagged & is_known).sum(1) / (known or np.nan)
    return pd.DataFrame(rates)


def any_false_round(audits: int) -> tuple[float, float]:
    """With no known work, the audits that ever flag one in a year: by each round, and over all."""
    named = np.random.default_rng(0).binomial(USUAL_SCENES, TOLERANCE, (ROUNDS, WORKS, audits))
    p_values = inference.scene_p_value(np.arange(USUAL_SCENES + 1), USUAL_SCENES, TOLERANCE)[named]
    alone = np.any([inference.adjust(each) <= FDR for each in p_values], axis=(0, 1))
    together = (inference.adjust(p_values.reshape(-1, audits)) <= FDR).any(0)
    return float(alone.mean()), float(together.mean())


SETTINGS = [
    Setting(0.1),
    Setting(0.5),
    Setting(0.9),
    Setting(0.5, known=0),
    Setting(0.5, "at random"),
    Setting(0.5, "wrong answers"),
    Setting(0.5, "unnamed scenes"),
    Setting(0.5, "controls' right answers"),
    Setting(0.5, "right answers"),
    Setting(0.5, "most wrong answers"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--audits", type=int, default=200, help="for each setting; a multiple of ten"
    )
    batches = max(1, parser.parse_args().audits // 10)
    draws, start, rows = np.random.default_rng(0), time.process_time(), []
    for setting in terminal.track(SETTINGS, "Simulating", len(SETTINGS)):
        rates = 100 * pd.concat(simulate(setting, 10, draws) for _ in range(batches))
        cells = [
            "–" if np.isnan(mean) else f"{mean:.2f} ± {error:.2f}"
            for mean, error in zip(rates.mean(), rates.sem(), strict=True)
        ]
        rows.append([str(setting.correlation), str(setting.known), setting.loss, *cells])
    terminal.print_table(["Correlation", "known", "lost", *rates.columns], rows)
    print(
        f"Per cent, ± one standard error, over {10 * batches} audits of {WORKS} works for each row; "
        f"{time.process_time() - start:.0f} s of processor time."
    )
    print(f"With no known work, {any_false_verdict(200_000):.2%} of 200,000 audits flag any.")
    rates = 100 * pd.concat(simulate_rounds(10, 10, draws) for _ in range(batches))
    print(
        f"In round {ROUNDS}, in per cent:",
        rates.agg(["mean", "sem"]).round(2).to_string(),
        sep="\n",
    )
    alone, together = any_false_round(50_000)
    print(
        f"With no known work, {alone:.2%} of 50,000 audits flag one in some round of {ROUNDS}, and "
        f"{together:.2%} with all rounds adjusted together."
    )


if __name__ == "__main__":
    main()
