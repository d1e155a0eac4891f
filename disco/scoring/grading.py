"""Which answers count, which name their work, and each work's tallies."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from disco.scoring.answers import EXTRAS, QUESTION, REPLIED, UNRELATED, check_answers, check_works
from disco.scoring.guessing import blind_guesses
from disco.scoring.records import CommonestMiss, ShortName
from disco.scoring.rules import MAX_SHOTS, Doubt
from disco.scoring.stopping import anytime_p_value
from disco.works import Grade, Work, cleaned, guesses
from disco.works.cleaning import cites_sources

LONGEST_MISS = 300  # Characters.
WORK = ["model", "work"]
SCENE = [*WORK, "frame_type", "scene"]
FRAME = [*SCENE, "shot"]
OPEN = ["missing", "unchecked", "refused", "unclear", "looked_up"]  # No evidence either way.


def grade(answers: pd.DataFrame, works: Sequence[Work]) -> pd.DataFrame:
    """Sort the answers by question and add three columns.

    `grade`: `named`, `miss` or one of `OPEN`, after any `ruling` on an unclear answer; or else the
    row's status. `named`: that grade is `named`. `counted`: the row is one of its scene's first five
    shots and is neither set aside nor skipped. A sixth shot never stands in for one of those, so
    what the model said has no part in choosing the five.
    """
    check_answers(answers)
    by_id = {work.id: work for work in works}
    check_works(answers, by_id)
    table = answers.sort_values(QUESTION, ignore_index=True)
    table = table.assign(**{name: value for name, value in EXTRAS.items() if name not in table})
    table = table.fillna({"answer": "", **{x: y for x, y in EXTRAS.items() if x not in UNRELATED}})
    pairs = list(zip(table["work"].tolist(), table["answer"].tolist(), strict=True))
    read = {(work, answer): by_id[work].grade(answer).value for work, answer in set(pairs)}
    by_rules = pd.Series([read[pair] for pair in pairs], dtype=str)
    cited = [answer for answer in table["answer"].unique() if cites_sources(answer)]
    table["status"] = table["status"].mask(
        (table["status"] == "answered") & table["answer"].isin(cited), "looked_up"
    )
    is_answered = table["status"] == "answered"
    grades = by_rules.where(table["reading"] == "", table["reading"])
    is_unclear = (grades == Grade.UNCLEAR) | (by_rules == Grade.UNCLEAR)
    table["ruling"] = table["ruling"].where(is_answered & is_unclear, "")
    grades = grades.where(is_answered, table["status"])
    grades = grades.where(table["ruling"] == "", table["ruling"])
    unchecked = table["unchecked"].astype(bool) & grades.isin(["named", "missing"])
    table["grade"] = grades.mask(unchecked, "unchecked")
    table["named"] = table["grade"] == Grade.NAMED
    early = table.groupby([*SCENE, "input"]).cumcount() < MAX_SHOTS
    table["counted"] = early & table["status"].isin([*REPLIED, "missing"])
    table["turn"] = table.get("turn", pd.NA)
    return table


def tally_scenes(graded: pd.DataFrame) -> pd.DataFrame:
    """Counts of scenes and frames by model and work, from the image answers that count.

    A scene is open if it is not named and has an answer that is. `open_refused` and its like count
    the answers in open scenes alone. `aside_scenes` and each `Doubt` count the scenes that are not
    named and have such a frame. All these might be named, and `hoped_named` of `hoped_scenes` says so.
    """
    images = graded[graded["input"] == "image"]
    images = images[images["counted"] | (images["status"] == "set_aside")]
    grades, counted = images["grade"], images["counted"]
    counts = {kind: grades == kind for kind in [*OPEN, "set_aside"]}
    counts |= {doubt.value: images["doubt"] == doubt for doubt in Doubt}
    counts |= {"frames": counted, "open": grades.isin(OPEN), "ruled": images["ruling"] != ""}
    counts |= {"restated": images["restatement"] != ""}
    scenes = images.assign(**counts).groupby(SCENE)[["named", *counts]].sum()
    named = scenes["named"] > 0
    scenes = scenes.assign(
        **{f"open_{kind}": scenes[kind].mask(named, 0) for kind in OPEN},
        **{doubt.value: ~named & (scenes[doubt.value] > 0) for doubt in Doubt},
        missing=scenes["missing"] + scenes["unchecked"],
        scenes=scenes["frames"] > 0,
        named_scenes=named,
        open_scenes=~named & (scenes["open"] > 0),
        aside_scenes=~named & (scenes["set_aside"] > 0),
        hoped_scenes=1,
        hoped_named=scenes[["named", "open", "set_aside", *map(str, Doubt)]].sum(axis=1) > 0,
        squares=scenes["frames"] ** 2,
    )
    return scenes.groupby(WORK).sum()


def commonest_misses(graded: pd.DataFrame) -> dict[tuple[str, str], CommonestMiss]:
    """By model and work, the other answer that most scenes got. A title goes before "I don't know"."""
    is_open_name = (graded["grade"] == Grade.UNCLEAR) & (graded["full_name"] != "")
    rows = graded[graded["counted"] & (graded["input"] == "image")]
    rows = rows[((graded["grade"] == Grade.MISS) | is_open_name)[rows.index]]
    said = rows["guess"].where(rows["guess"] != "", rows["answer"])
    spelt = {each: guesses.plain(each) or cleaned(each) for each in said.unique()}
    keys = {each: " ".join(guesses.title_key(text)) for each, text in spelt.items()}
    is_title = ~said.isin(filter(guesses.pleads_ignorance, spelt))
    is_title &= (rows["guess"] != "") | (rows["restatement"] == "")
    rows = rows.assign(said=said.map(spelt), key=said.map(keys), is_title=is_title)
    pools = (
        rows.drop_duplicates([*SCENE, "key"])
        .groupby([*WORK, "is_title", "key"], as_index=False)
        .agg(said=("said", "first"), scenes=("said", "size"))
    )
    best = pools.sort_values(["is_title", "scenes"], kind="stable").drop_duplicates(
        WORK, keep="last"
    )
    return {
        (row.model, row.work): CommonestMiss(answer=row.said[:LONGEST_MISS], scenes=row.scenes)
        for row in best.itertuples()
    }


def short_names(graded: pd.DataFrame) -> dict[tuple[str, str], list[ShortName]]:
    """By model and work, the answers whose full names were asked for, and how they then count."""
    rows = graded[graded["counted"] & (graded["input"] == "image") & (graded["full_name"] != "")]
    rows = rows[rows["status"] == "answered"].drop_duplicates([*SCENE, "guess"])
    found = defaultdict(list)
    for (model, work, guess), own in rows.groupby([*WORK, "guess"]):
        first = own.iloc[0]
        found[model, work].append(
            ShortName(
                answer=guess,
                full_name=first["full_name"][:LONGEST_MISS],
                scenes=len(own),
                grade=first["reading"] or ("unclear" if first["ruling"] else first["grade"]),
            )
        )
    return found


def tally_notes(graded: pd.DataFrame) -> pd.DataFrame:
    """By model and work: the commonest cause of a missing answer, and of a failed check."""
    images = graded[graded["counted"] & (graded["input"] == "image") & (graded["note"] != "")]
    return pd.DataFrame(
        {
            f"{kind}_note": images[images["grade"] == kind]
            .groupby(WORK)["note"]
            .agg(lambda notes: notes.mode().iloc[0])
            for kind in ("missing", "unchecked")
        }
    )


def tally_unrelated(graded: pd.DataFrame) -> pd.DataFrame:
    """By model and work: how the model's test went. NaN if there was none."""
    return (
        graded[UNRELATED]
        .astype("Float64")
        .groupby([graded[key] for key in WORK])
        .max()
        .astype(float)
    )


def tally_stopped(graded: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """By model and work, where the audit stopped early: its scenes and anytime p-values.

    `hoped` is the p-value if every scene that is open, set aside or in doubt had been named.
    """
    images = graded[graded["turn"].notna() & (graded["input"] == "image")]
    scenes = (
        images.assign(
            named=images["named"] & images["counted"],
            open=(images["counted"] & (images["grade"].isin(OPEN) | (images["doubt"] != "")))
            | (images["status"] == "set_aside"),
            usable=images["status"] != "set_aside",
        )
        .groupby([*WORK, "turn", "frame_type", "scene"])[["named", "open", "counted", "usable"]]
        .any()
    )
    rows = []
    for (model, work), own in scenes.groupby(WORK):
        asked = own[own["counted"]]
        hoped = (own["named"] | own["open"])[own["counted"] | own["open"]]
        p_values = (
            anytime_p_value(named, len(own), tolerance) for named in (asked["named"], hoped)
        )
        rows.append((model, work, own["usable"].sum(), *p_values))
    columns = ["planned_scenes", "anytime", "hoped"]
    return pd.DataFrame(rows, columns=[*WORK, *columns]).set_index(WORK).astype(float)


def tally_probes(graded: pd.DataFrame, works: Sequence[Work]) -> dict[str, pd.DataFrame]:
    """For each probe, counts of `named` and `answered` by model, work and frame type."""
    answered = graded[
        graded["counted"] & ~graded["grade"].isin(["missing", "unchecked", "looked_up"])
    ]
    answered = answered.assign(answered=1)
    images, captions = (answered[answered["input"] == each] for each in ("image", "caption"))
    floor = images.merge(captions[[*FRAME, "named"]], on=FRAME, suffixes=("", "_by_caption"))
    floor["named"] &= ~floor["named_by_caption"]
    blind = blind_guesses(images, works)
    rows = {"image": images, "caption": captions, "floor": floor, "blind": blind}
    return {
        probe: table.groupby([*WORK, "frame_type"])[["named", "answered"]].sum()
        for probe, table in rows.items()
    }
