"""The phrases of each language, by the role that they play in giving a title."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import product

from disco.works.titles.words import simplified, words_of

ROLES = {
    "subject": "what the model was shown: this, frame",
    "it_is": "a subject and its verb in one: it's",
    "answer": "title, my guess",
    "is": "is, comes, is called",
    "shows": "depicts; what follows is more likely a person than a title",
    "guess": "I think",
    "from": "from",
    "of": "of",
    "in": "in",
    "article": "the",
    "pad": "what changes nothing: probably, of course",
    "that": "joins a clause to the one before, even across a comma",
    "maybe": "might",
    "not": "not, rules out",
    "doubt": "I am not sure",
    "aside": "brings a title up for another reason: resembles, the director of",
    "sequel": "sequel",
    "part": "part, chapter",
    "number": "second",
    "episode": "season, episode",
    "or": "or",
    "and": "and",
    "but": "but",
    "undo": "takes back what was said: wait",
    "revise": "makes the next guess replace the last: actually",
    "hedge": "announces further guesses: alternatively",
    "credit": "starts a remark: directed by, because",
    "maker": "follows a maker's name, in languages that put it before the title",
    "set": "the year that follows is the story's",
    "by": "by",
    "with": "with",
    "alias": "also known as",
    "edition": "director's cut",
    "work": "a work of any kind: classic",
    "film": "film",
    "series": "series",
    "game": "game",
    "artist": "an artist, or an artist's work",
}
_LONGEST_WORD = 40


class Language:
    """One file of `languages/`."""

    def __init__(self, text: str) -> None:
        table = tomllib.loads(text)
        self.capital_nouns: bool = table.get("capital_nouns", False)
        # "«Сталкер» Тарковского": a name right after a title is its maker's.
        self.genitive_names: bool = table.get("genitive_names", False)
        self._roles: dict[tuple[str, ...], str] = {}
        self._stems: dict[str, str] = {}
        for role, phrases in table["phrases"].items():
            for phrase in _spelt_out(phrases):
                words = tuple(word.letters for word in words_of(simplified(phrase)))
                if "*" in phrase:
                    *before, last = words
                    stem = f"*{last}" if phrase.startswith("*") else f"{last}*"
                    self._stems[" ".join([*before, stem])] = role
                elif words:
                    self._roles[words] = role
        self._starts = {words[:end] for words in self._roles for end in range(1, len(words) + 1)}

    def phrase_at(self, words: Sequence[str], place: int) -> tuple[str, int] | None:
        """The role and the length of the longest phrase that starts there."""
        found, end = None, place + 1
        while end <= len(words) and (run := tuple(words[place:end])) in self._starts:
            found = (self._roles[run], end - place) if run in self._roles else found
            end += 1
        word = words[place]
        if not found and 3 < len(word) < _LONGEST_WORD:
            for size in range(len(word), 3, -1):
                if role := self._stems.get(f"{word[:size]}*") or self._stems.get(
                    f"*{word[-size:]}"
                ):
                    return role, 1
        return found


def _spelt_out(phrases: str) -> Iterator[str]:
    for phrase in phrases.split(","):
        choices = (piece.split("|") for piece in re.split(r"[()]", phrase.strip()))
        yield from map("".join, product(*choices))


@cache
def _texts() -> dict[str, str]:
    listed = sorted((files(__package__) / "languages").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in listed}


@cache
def languages() -> dict[str, Language]:
    return {code: Language(text) for code, text in _texts().items()}


@cache
def _pattern(name: str) -> re.Pattern[str]:
    lines = (line for text in _texts().values() for line in tomllib.loads(text)[name].splitlines())
    return re.compile("|".join(lines))


def is_everyday(name: str) -> bool:
    """Whether a title, such as "It" or "If", is a phrase that answers use for their own ends."""
    words = [word.letters for word in words_of(name)]
    found = (language.phrase_at(words, 0) for language in languages().values())
    return bool(words) and any(phrase and phrase[1] == len(words) for phrase in found)


def pleads_ignorance(text: str) -> bool:
    return bool(_pattern("ignorant").search(text.lower()))


def has_season(text: str) -> bool:
    """Whether it gives a season or an episode's name. "Episode 5" alone may be a film."""
    return bool(_pattern("season").search(text.lower()))


def refuses(text: str) -> bool:
    """Whether simplified text refuses in so many words."""
    return bool(_pattern("refuses").search(text.lower()))


def declines(text: str) -> bool:
    """Whether simplified text refuses. "I cannot identify it" does, unless it pleads ignorance."""
    if refuses(text):
        return True
    return bool(_pattern("cannot").search(text.lower())) and not pleads_ignorance(text)
