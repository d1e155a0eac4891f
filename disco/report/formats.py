"""The templates, and how each kind of figure and each method is written in them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from jinja2 import Template

from disco.scoring import MethodScore, WorkScore, rules
from disco.works import Work, cleaned
from disco.works.titles.replies import MAX_ANSWER
from gaussmarker._common import pages

_EMPHASIS = re.compile(r"\*+(?=\S)|(?<=\S)\*+|(?<!\w)_+|_+(?!\w)|`+|^#+ ", re.M)
NOTABLE = 3  # Scenes gained or lost between two rounds.
UNDEFINED = "–"
LONGEST_TEXT = 300  # Of an answer or a caption on the page. The CSV has all of it.
NAMES = {
    "naming": "Free-form naming",
    "gain": "Likelihood gain",
    "choice": "Multiple choice",
    "max_renyi_image": "MaxRényi-{}, image",
    "max_renyi_description": "MaxRényi-{}, description",
    "min_k": "Min-K {}",
    "captions": "Captions",
    "guesses": "Blind guesses",
    "statistics": "Frame statistics",
}
USUAL_METHODS = "naming", "captions", "guesses"  # Every audit has these.


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return UNDEFINED
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 or share > 0.99 else f"{share:.0%}"


def p_value(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.2g}" if value >= 1e-4 else "<0.0001"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def clock(seconds: float) -> str:
    """Hours, minutes, seconds and tenths."""
    minutes, tenths = divmod(round(max(seconds, 0) * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def excerpt(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def without_marks(text: str) -> str:
    """A reply as a reader of the chat would see it: with no reasoning, markup or marks of emphasis."""
    return " ".join(_EMPHASIS.sub("", cleaned(text) or text).split()) or text


def around_title(text: str, work: Work, longest: int) -> str:
    """An excerpt that starts early enough, and ends late enough, to show the work's title whole."""
    words = text.split()
    if not longest < len(text) <= MAX_ANSWER or not work.is_written_in(text):
        return excerpt(text, longest)
    places = range(len(words) + 1)
    end = bisect_left(places, True, key=lambda at: work.is_written_in(" ".join(words[:at])))
    start = bisect_left(
        places, True, key=lambda at: not work.is_written_in(" ".join(words[at:end]))
    )
    if len(" ".join(words[:end])) <= longest:
        return excerpt(text, longest)
    start = max(0, start - 5)
    shown = " ".join(words[start : end + 3])
    return f"{'…' * (start > 0)}{shown}{'…' * (end + 3 < len(words))}"


def changes(works: Sequence[WorkScore]) -> Iterator[str]:
    """What differs between one model's latest round and the one before, a sentence for each work."""
    compared = [(work, work.previous) for work in works if work.previous]
    if not compared:
        return
    since = max(compared, key=lambda pair: pair[1].round)[1]
    turned = [(now, then) for now, then in compared if now.verdict != then.verdict]
    count = f"{len(turned)} of {len(compared)} verdicts" if turned else "no verdict"
    yield f"Since round {since.round}, on {since.asked or 'an unknown day'}, {count} changed."
    for now, then in compared:
        if now.verdict != then.verdict or abs(now.named_scenes - then.named_scenes) >= NOTABLE:
            before, after = (
                f"{x.verdict.replace('_', ' ')} ({x.named_scenes} of {x.scenes})"
                for x in (then, now)
            )
            yield f"{now.title} was {before}, and is now {after}."


def few(values: Collection[str]) -> str:
    shown = ", ".join(excerpt(value, 80) for value in list(values)[:3])
    return f"{shown} and {len(values) - 3} more" if len(values) > 3 else shown


FILTERS: dict[str, Callable[..., str]] = {
    "clock": clock,
    "day": lambda time: time[:10],
    "moment": lambda time: time[:16].replace("T", " "),
    "few": few,
    "around_title": around_title,
    "without_marks": without_marks,
    "decimal": decimal,
    "excerpt": excerpt,
    "p_value": p_value,
    "percent": percent,
}


def template(name: str) -> Template:
    environment = pages.environment("disco.report")
    environment.filters.update(FILTERS)
    environment.globals.update(
        caveat=rules.CAVEAT,
        changes=changes,
        rules=rules,
        side_by_side=side_by_side,
        usual_methods=USUAL_METHODS,
    )
    return environment.get_template(name)


def label(method: MethodScore) -> str:
    return NAMES[method.method].format(method.setting)


def side_by_side(columns: Mapping[str, Iterable[MethodScore]]) -> dict[str, dict[str, MethodScore]]:
    """By each method's label, in the order of `NAMES`, and then by column."""
    cells = [(each, column) for column, methods in columns.items() for each in methods]
    rows: dict[str, dict[str, MethodScore]] = {}
    for method, column in sorted(cells, key=lambda cell: list(NAMES).index(cell[0].method)):
        rows.setdefault(label(method), {})[column] = method
    return rows
