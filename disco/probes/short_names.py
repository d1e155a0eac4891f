"""Ask a model what a name that it keeps giving stands for, as "Skyrim" stands for a longer title.

A repeated answer is no alias by that alone: most are another film, often of the same series.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from disco.models import Question
from disco.probes.answers import Answer, Ask
from disco.probes.restating import first_line, keyword_in, question_about
from disco.probes.settings import Probes
from disco.works import KINDS, Grade, Work, cleaned, guesses
from disco.works.titles.names import split_year

COMMONEST = 3  # How many of a work's other answers are considered, besides those like its title.


def question(probes: Probes, guess: str) -> Question:
    return question_about(probes.full_name, guess, probes)


def _is_another(work: Work, guess: str, full_name: str) -> bool:
    """Whether a full name that is not ours is plainly another's, and not ours in yet other words."""
    title, year = split_year(full_name)
    is_echo = guesses.title_key(title) == guesses.title_key(guess)
    if not (is_echo or guesses.bare_title(title)) or work.grade(full_name) != Grade.MISS:
        return False
    if KINDS[work.kind].is_person:
        return len(guesses.title_key(title)) > 1  # One word is a pen name still.
    names = work.title, *work.aliases
    if any(guesses.abbreviates(title, name) for name in names):
        return False
    if year and work.years and min(abs(year - each) for each in work.years) > 1:
        return True
    if any(guesses.occurs_in(title, name) for name in names):
        return False
    is_alike = any(guesses.share_a_word(title, name) for name in names)
    if not year:
        return not is_echo and not is_alike and guesses.share_a_word(title, guess)
    if work.years:  # It came out when ours did, so it may be a translation or another edition.
        return not is_echo and not is_alike
    return work.is_written_in(title) or not (is_echo and is_alike)


def expanded(probes: Probes, recall: Ask, work: Work, answer: Answer) -> Answer:
    """The answer, read by its guess's full name if the model has been asked for that."""
    if not is_candidate(work, answer):
        return answer
    reply = recall(question(probes, answer.guess))
    if reply.outcome == "failed":
        return answer
    full_name = first_line(reply)
    answer = replace(answer, full_name=cleaned(reply.text) or "–")
    if keyword_in(full_name):
        full_name = ""
    # A guess that holds our whole title, as a sequel's does, is not short for it.
    if work.is_named_by(full_name) and not work.is_written_in(answer.guess):
        return replace(answer, reading=Grade.NAMED.value)
    if answer.grade(work) == Grade.UNCLEAR or _is_another(work, answer.guess, full_name):
        return answer
    return replace(answer, reading=Grade.UNCLEAR.value)


def is_candidate(work: Work, answer: Answer) -> bool:
    """Whether an answer's guess could be asked about. One that hedges with our title cannot."""
    if not answer.guess or answer.full_name:
        return False
    return answer.grade(work) == Grade.MISS or not work.is_written_in(answer.guess)


def worth_asking(
    work: Work, scenes: Sequence[Sequence[Answer]], would_pass: Callable[[int], bool]
) -> Iterator[str]:
    """The guesses that could change the verdict.

    Args:
        scenes: The answers of each scene that is not named.
        would_pass: Whether the work might be recognised with this many of them named too.
    """
    given: dict[str, set[int]] = defaultdict(set)
    pools: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for number, answers in enumerate(scenes):
        for answer in filter(lambda each: each.guess, answers):
            given[answer.guess].add(number)
            pools[guesses.title_key(answer.guess)].add(answer.guess)
    unasked = {x.guess for answers in scenes for x in answers if is_candidate(work, x)}
    commonest = sorted(pools.values(), key=lambda pool: -_count(given, sorted(pool)))[:COMMONEST]
    names = work.title, *work.aliases
    alike = {guess for guess in given if any(_is_alike(guess, name) for name in names)}
    for pool in *commonest, alike:
        left = sorted(pool & unasked, key=lambda guess: (len(given[guess]), guess))
        while left and would_pass(_count(given, left)):
            yield left.pop()


def _is_alike(guess: str, name: str) -> bool:
    return guesses.share_a_word(guess, name) or guesses.abbreviates(guess, name)


def _count(given: Mapping[str, set[int]], spellings: Sequence[str]) -> int:
    return len({scene for each in spellings for scene in given[each]})
