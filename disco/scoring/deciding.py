"""Verdicts, from each work's tallies.

Each work is decided twice: with its open scenes as misses, and as matches, the other works
unchanged. It gets a verdict only if both agree. The second time, a scene is a match too if it has a
frame that was set aside, or an answer from a model that is no sound witness.
"""

import numpy as np
import pandas as pd

from disco.scoring import inference, reasons
from disco.scoring.rules import MIN_SCENES, MIN_UNRELATED, scenes_needed


def tested(tallies: pd.DataFrame, *, tolerance: float, fdr: float) -> pd.DataFrame:
    """Add each work's p-values to its rows of `tally_scenes`, `tally_stopped` and `tally_unrelated`.

    `p_value` takes open scenes as misses, and `hoped` as matches. A work that is not `testable`
    can get no verdict whatever they are. An undefined figure is NaN.
    """
    scenes, named = tallies["scenes"].where(tallies["scenes"] > 0), tallies["named_scenes"]
    stopped, planned = (
        tallies["anytime"].notna(),
        tallies["planned_scenes"].fillna(tallies["scenes"]),
    )
    # Open scenes stay in the test, unnamed: failures and refusals can only raise the p-value.
    p_value = tallies["anytime"].where(stopped, inference.scene_p_value(named, scenes, tolerance))
    hoped = inference.scene_p_value(tallies["hoped_named"], tallies["hoped_scenes"], tolerance)
    void = tallies["unrelated_named"] > 0
    return tallies.assign(
        p_value=p_value.mask(void, 1.0),
        hoped=tallies["hoped"].where(stopped, hoped),
        planned=planned,
        testable=(planned >= scenes_needed(tolerance, fdr)) & ~void,
    )


def verdicts(tests: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """`verdict` and `adjusted_p_value` for rows of `tested`, which are adjusted as one family.

    The rows also have `asked`: the work has image rows of any status.
    """
    testable = tests["testable"]
    # Works with no verdict stay in the family, so that they cannot lower the bar for the rest.
    family = tests["p_value"].where(testable, 1.0).fillna(1.0)[tests["asked"]]
    adjusted = pd.Series(inference.adjust(family), index=family.index).reindex(tests.index)
    as_misses = testable & (adjusted <= fdr)
    as_matches = as_misses.copy()
    for work, hoped in tests["hoped"][testable & ~as_misses & (tests["hoped"] <= fdr)].items():
        p_values, place = family.to_numpy(copy=True), family.index.get_loc(work)
        p_values[place] = hoped
        as_matches[work] = inference.adjust(p_values)[place] <= fdr
    unproven = tests["unrelated_answered"] < MIN_UNRELATED  # False where no test was planned.
    verdict = np.select(
        [as_misses & ~unproven, testable & ~as_matches],
        ["recognised", "not_recognised"],
        "inconclusive",
    )
    return pd.DataFrame({"verdict": verdict, "adjusted_p_value": adjusted.where(testable)})


def verdicts_together(tests: pd.DataFrame, alone: pd.Series, fdr: float) -> pd.Series:
    """The verdicts with every model's works adjusted as one family. `alone` has each model's own.

    Early stopping leaves a work once it passes its own model's bar. If it then misses this one, the
    scenes that were skipped might have cleared it.
    """
    together = verdicts(tests, fdr)["verdict"]
    left = (alone != "not_recognised") & (tests["scenes"] < tests["planned"])
    return together.mask(left & (together == "not_recognised"), "inconclusive")


def figures(tests: pd.DataFrame, *, tolerance: float, fdr: float) -> pd.DataFrame:
    """One model's verdicts, with their reasons and figures. The rows also have `control`."""
    frames, scenes = (tests[count].where(tests[count] > 0) for count in ("frames", "scenes"))
    named, stopped = tests["named_scenes"], tests["anytime"].notna()
    least, most = tests["named"] / frames, (tests["named"] + tests["open"]) / frames
    places = np.flatnonzero(tests["control"] & (tests["planned"] >= MIN_SCENES))
    controls = most.to_numpy()[places]
    decided = tests.join(verdicts(tests, fdr))
    why = [reasons.reason(row, tolerance, fdr) for row in decided.itertuples()]
    return decided.assign(
        reason=[each and str(each) for each in why],
        advice=[each and each.advice for each in why],
        missing_share=tests["missing"] / frames,
        # The intervals do not survive early stopping.
        named_interval=_intervals(
            named / scenes, (named + tests["open_scenes"]) / scenes, scenes.mask(stopped)
        ),
        # Scenes of unequal size are worth fewer observations (Kish's effective size).
        accuracy_interval=_intervals(least, most, (frames**2 / tests["squares"]).mask(stopped)),
        conformal_p_value=[
            inference.conformal_p_value(share, controls[places != place]) if ok else None
            for place, (share, ok) in enumerate(zip(least, tests["testable"], strict=True))
        ],
    )


def _intervals(
    least: pd.Series, most: pd.Series, scenes: pd.Series
) -> list[tuple[float, float] | None]:
    bounds = zip(*inference.interval(least, most, scenes), scenes, strict=True)
    return [(float(low), float(high)) if count > 0 else None for low, high, count in bounds]
