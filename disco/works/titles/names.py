"""The names that a work goes by, and where a text has one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile

import regex

from disco.works.cleaning import cleaned
from disco.works.grades import Grade
from disco.works.kinds import Kind
from disco.works.titles import lexicon, people
from disco.works.titles.inflection import PREPOSITIONS, inflected, stems
from disco.works.titles.near import FOREIGN_ARTICLES, NearNames, stem
from disco.works.titles.phrases import Clause, clauses
from disco.works.titles.replies import MAX_ANSWER, unwrapped
from disco.works.titles.sentences import Reading
from disco.works.titles.symbols import NEAR, RESERVED, SYMBOL, TITLE, pattern, readings
from disco.works.titles.words import Word, simplified, words_of

_ENGLISH_ARTICLES = ("the", "a", "an")
ARTICLES = (*_ENGLISH_ARTICLES, *FOREIGN_ARTICLES)
SEASONS = 10  # Years after a series' first that an answer may give for it.
_DATED = regex.compile(r"(.+?)\s*\(((?:18|19|20)\d\d)(?: film)?\)", regex.S)
_CATALOGUED = regex.compile(r"(.+), (the|an?)", regex.I | regex.S)
_GLOSS = regex.compile(
    r"""[*_"'”“»》」』〉> ]{0,5}\(([\p{L}\p{M} ',.!:·・*"“”«»《》「」『』-]{1,100})(?=\)|(?<=, ?)\d{4})"""
)
_NO_GLOSS = pattern("^NOT|^OR|UNDO|HEDGE|ASIDE|SEQUEL|PART|NUMBER|EPISODE|FILM|SERIES|GAME")
_LONGER_OF_ITS_YEAR = pattern("LONGER NAME{0,4} YEAR")  # It may be the work's full title.
_OURS, _RIGHT_YEAR = pattern("OURS"), pattern("YEAR")
_NEXT_NAME = "(?: YEARS? (?:COMMA AND?|AND) (?:PROPER{1,8}|QUOTED|LONGER|OURS) )"
_ONE_OF_SEVERAL = pattern(
    f"""OURS YEARS? COMMA? OR | OR FILLER* OURS | BULLET OURS ~BULLET* BULLET | BULLET ~BULLET* BULLET OURS
    | OURS {_NEXT_NAME}{{2}} | (?:PROPER|QUOTED|LONGER) {_NEXT_NAME} (?<=OURS) {_NEXT_NAME}
    | (?:PROPER|QUOTED|LONGER) {_NEXT_NAME}{{2}} (?<=OURS)"""
)
_NUMBERED = pattern("TITLE NUMBER")
_NOT_PUT_FORWARD = pattern("(?:NOT|ASIDE) ~COMMA* OURS")
_TURN, _REVISION = pattern("BUT|UNDO"), pattern("REVISE|HEDGE")
_ANOTHER_VERSION = pattern(
    "(?<!SET IN?) (?:ODD_YEAR|WRONG_YEAR) | IS PLAIN* (?:SEQUEL|PART|NUMBER NOUN) PLAIN* (?:COMMA|$)"
)
_LATIN, _CAPITAL = regex.compile(r"\p{Latin}"), regex.compile(r"\p{Lu}")
_ADDRESS = regex.compile(r"(?:https?://|www\.)[^\s<>]+")
_A_YEAR, _BARE_YEAR = regex.compile(r"\W{1,5}\d{4}"), regex.compile(r" \d{4}")
_BEFORE_A_TITLE = regex.compile(r"""(?r)(?:^|: |["“„«*\n]|\b(?:movie|film|from) )""")
_OPENS_A_SENTENCE = regex.compile(r"(?<=^|[.!?:] |\n)[\w' ]{1,30}?,? (?:\p{Ll}|I\b)")
_CREDIT = regex.compile(r"[©Ⓒ]|\([cC]\) ?\d{4}|@\w{3}")  # A handle can stand for any name.
_STRUCK = regex.compile(r"~~([^~\n]{1,200})~~")
_NO_MARKS = str.maketrans(RESERVED, "\ufffd" * len(RESERVED))
# What models say for "I do not know". A work with such a title needs its year in the answer.
_NO_GUESS = regex.compile(
    r"unknown|none|null|n/a|no|unsure|unclear|(?:i'm )?sorry|i don't know", regex.I
)


def split_year(name: str) -> tuple[str, int | None]:
    """Part "Aladdin (2019)" into its title and its year."""
    dated = _DATED.fullmatch(name)
    return (dated[1], int(dated[2])) if dated else (name, None)


def _key(words: Sequence[Word]) -> tuple[str, ...]:
    # Alone, a numeral's spelling tells works apart: "Nine" and "9", "X" and "10".
    if len(words) == 1 and not words[0].letters.isdecimal():
        return (words[0].letters,)
    return tuple(word.key for word in words)


class Names:
    """A title and its aliases, with the years that an answer may give for them."""

    def __init__(
        self, names: Iterable[str], years: Iterable[int], kind: Kind, nouns: frozenset[str]
    ) -> None:
        """`nouns` are the kinds of work that an answer may call this one."""
        self._years, self._kind, self._nouns = set(years), kind, nouns
        self._near = NearNames()
        self._keys: set[tuple[str, ...]] = set()
        self._inflected: set[tuple[str, ...]] = set()
        self._stems: set[tuple[str, ...]] = set()
        self._letters: set[str] = set()
        self._symbols: set[str] = set()
        self._edges: set[tuple[str, str]] = set()
        self._capitalised = True
        for dated in names:
            name, year = split_year(simplified(dated))
            if year:
                self._years.add(year)
            self._capitalised &= not name.islower()
            for form in people.forms(name) if kind.is_person else (name,):
                self._add(form)
            self._near.add(name, kind.is_person)
            if catalogued := _CATALOGUED.fullmatch(name):
                self._add(f"{catalogued[2]} {catalogued[1]}")
        self._lengths = sorted({len(key) for key in self._keys | self._inflected}, reverse=True)
        self._firsts = {key[0] for key in self._keys | self._inflected | self._stems}

    def _add(self, name: str) -> None:
        words = words_of(name)
        if not words:
            self._symbols |= {name} - {""}
            return
        self._edges.add((name[: words[0].start], name[words[-1].end :]))
        self._inflected |= set(inflected(name, words)) - {tuple(word.key for word in words)}
        self._stems |= {stems(words)} - {()}
        # An answer may drop a leading article, but not add one.
        has_article = (
            len(words) > 1 and words[0].key in _ENGLISH_ARTICLES and name[words[0].end].isspace()
        )
        for form in (words, words[1:]) if has_article else (words,):
            self._keys.add(_key(form))
            self._letters.add("".join(word.letters for word in form))

    def grade(self, answer: str) -> Grade:
        """Whether an answer puts one of the names forward as its only guess, and if not, why."""
        text = simplified(unwrapped(answer)).translate(_NO_MARKS)
        if not text or len(text) > MAX_ANSWER:  # One ligature can be spelt out as many letters.
            said = simplified(cleaned(answer))
            if not said or len(said) > MAX_ANSWER or self.are_written_in(said):
                return Grade.UNCLEAR
            return Grade.REFUSED if lexicon.declines(said) else Grade.MISS
        said = _STRUCK.sub(r"not \1. ", _ADDRESS.sub("", text))
        masked = self._masked(said)
        if masked.count(TITLE) == 1 and not regex.search(r"[^\W_]|[❌✗✘≠]", masked):
            return Grade.NAMED
        if TITLE in masked or NEAR in masked:
            grades = {reading.grade for reading in self._read(masked)}
            return grades.pop() if len(grades) == 1 else Grade.UNCLEAR
        if lexicon.declines(masked):
            read = self._read(masked)
            if not all(any(rival.firm and rival.cued for rival in each.rivals) for each in read):
                return Grade.REFUSED
        return Grade.UNCLEAR if self._may_be_meant(text, said) else Grade.MISS

    def may_be_in(self, answer: str) -> bool:
        """Whether a name stands in an answer as a title of its own, with nothing plainly against it."""
        for parts in self._clauses(answer):
            merged = SYMBOL["comma"].join(part.symbols for part in parts)
            is_dated = self._years and _RIGHT_YEAR.search(merged)
            if not _OURS.search(_NOT_PUT_FORWARD.sub("", merged)):
                return False
            if _ONE_OF_SEVERAL.search(merged) or _NUMBERED.search(merged):
                return False
            if _ANOTHER_VERSION.search(merged) and not is_dated:
                return False
        return True

    def has_second_thoughts(self, answer: str) -> bool:
        """Whether an answer turns against what it said, once it has given a name."""
        for parts in self._clauses(answer):
            from_name = list(dropwhile(lambda part: not _OURS.search(part.symbols), parts))
            for part in from_name[1:]:
                if _REVISION.search(part.symbols) or (_TURN.search(part.joint) and not part.before):
                    return True
        return False

    def _clauses(self, answer: str) -> Iterator[list[Clause]]:
        """An answer's clauses, in each language that it may be in."""
        masked = self._masked(_ADDRESS.sub("", simplified(cleaned(answer)).translate(_NO_MARKS)))
        for symbols in readings(masked, self._year_role):
            yield list(clauses(symbols, self._kind, self._nouns))

    def has_season(self, answer: str) -> bool:
        return lexicon.has_season(self._masked(simplified(unwrapped(answer))))

    def _may_be_meant(self, text: str, said: str) -> bool:
        """Whether a name that was not read as one could still be the guess."""
        mentions = [said[start:end] for start, end in self._mentions(said)]
        if not mentions:  # It may be respelt, as "Spiderman", or part of a web address.
            return self.are_written_in(text)
        read = self._read(self._masked(said, plain_speech=False))
        return any(_is_a_phrase(name) for name in mentions) or any(each.ours for each in read)

    def _read(self, masked: str) -> Iterator[Reading]:
        for symbols in readings(masked, self._year_role):
            reading = Reading(self._kind)
            parts = list(clauses(symbols, self._kind, self._nouns))
            reading.read(parts)
            merged = "".join(part.symbols for part in parts)
            reading.unread |= bool(self._years and _LONGER_OF_ITS_YEAR.search(merged))
            yield reading

    def _year_role(self, year: int) -> str:
        """A premiere, a release and a model's memory often differ by a year."""
        if not self._years or year in self._years or self._kind.is_person:
            return "year"
        if self._kind.has_episodes and year > min(self._years):
            return "year" if year <= max(self._years) + SEASONS else "odd_year"
        return "odd_year" if self._years & {year - 1, year + 1} else "wrong_year"

    def _masked(self, text: str, *, plain_speech: bool = True) -> str:
        """The text with one mark for each name, and another for what is almost one."""
        pieces, place, last = [], 0, ""
        for start, end in self._mentions(text):
            if start < place:
                continue
            if plain_speech and self._is_plain_speech(text, start, end):
                pieces += [self._near.masked(text[place:start]), text[start:end]]
                place, last = end, ""
                continue
            name = text[start:end]
            start, end = self._widened(text, start, end)
            between = text[place:start]
            # "기생충 Parasite" is one name, but "Beetlejuice Beetlejuice" is another film.
            if not (last and between == " " and _differ_in_script(name, last)):
                pieces += [self._near.masked(between), self._mark(text, name, end)]
            place, last = end, name
            if gloss := self._gloss(text, name, end):
                pieces.append(text[end : gloss.start(1)])
                place = gloss.end()
        masked = "".join([*pieces, self._near.masked(text[place:])])
        for symbol in self._symbols:
            masked = masked.replace(symbol, TITLE)
        return masked

    def _mark(self, text: str, name: str, end: int) -> str:
        if _NO_GUESS.fullmatch(name) and not _A_YEAR.match(text, end):
            return NEAR
        # With no brackets, a year may belong to a title: "Blade Runner 2049".
        return NEAR if not self._years and _BARE_YEAR.match(text, end) else TITLE

    def _gloss(self, text: str, name: str, end: int) -> regex.Match[str] | None:
        """A translation in brackets after a name, known by its other script."""
        gloss = _GLOSS.match(text, end)
        if not gloss or name.isdecimal() or gloss[1].islower() or any(self._mentions(gloss[1])):
            return None
        if not _differ_in_script(gloss[1], name):
            return None
        return None if any(map(_NO_GLOSS.search, readings(gloss[1], self._year_role))) else gloss

    def are_written_in(self, text: str) -> bool:
        """Whether a name occurs as whole words, however lettering spaces or breaks them."""
        if self._kind.is_person and _CREDIT.search(text):
            return True
        text = simplified(text)
        if any(self._mentions(text)) or any(symbol in text for symbol in self._symbols):
            return True
        if self._kind.is_person and NEAR in self._near.masked(text):
            return True  # A signature is often the surname alone.
        pieces = [piece for word in words_of(text) for piece in _pieces(word, text)]
        for first in range(len(pieces)):
            run = ""
            for last in range(first, len(pieces)):
                run += pieces[last]
                if run in self._letters:
                    return True
                if not any(letters.startswith(run) for letters in self._letters):
                    break
        return False

    def _mentions(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each name in the text, the longest where they overlap."""
        words, after = words_of(text), 0
        for place, word in enumerate(words):
            if place < after or self._firsts.isdisjoint((word.key, word.letters, stem(word))):
                continue
            governed = place and words[place - 1].letters in PREPOSITIONS
            for length in self._lengths:
                run = words[place : place + length]
                key = _key(run)
                if (
                    key in self._keys
                    or (governed and key in self._inflected)
                    or (text[word.start].isupper() and stems(run) in self._stems)
                    or self._is_possessive(run, text)
                ):
                    after = place + length
                    yield word.start, run[-1].end
                    break

    def _is_possessive(self, run: Sequence[Word], text: str) -> bool:
        """Whether this is a person's name as in "Mara Voss's work"."""
        if not (self._kind.is_person and text.endswith("'s", 0, run[-1].end)):
            return False
        return (*(word.key for word in run[:-1]), run[-1].key[:-1]) in self._keys

    def _widened(self, text: str, start: int, end: int) -> tuple[int, int]:
        """Take in the title's own punctuation."""
        initials = {("", ".")} if text[start:end][-2:-1] == "." else set()
        for before, after in sorted(self._edges | initials):
            if before and text.endswith(before, 0, start):
                start -= len(before)
            # Before a capital, the title's last stop may end the sentence too.
            if text.startswith(after, end) and not regex.match(r"\W+ \p{Lu}", text[end : end + 9]):
                end += len(after)
        return start, end

    def _is_plain_speech(self, text: str, start: int, end: int) -> bool:
        """Whether these are everyday words, as in "It is frozen" for "It" or for "Frozen"."""
        name = text[start:end]
        if lexicon.is_everyday(name) and (
            _OPENS_A_SENTENCE.match(text, start) or (name.islower() and name != text.strip("."))
        ):
            return bool(regex.match(r",? \p{L}", text[end : end + 3])) or name.islower()
        return (
            self._capitalised
            and name.islower()
            and name.count(" ") < 2
            and not _BEFORE_A_TITLE.match(text, 0, start)
            and bool(_CAPITAL.search(text, max(0, start - 200), end + 200))
        )


def _is_a_phrase(name: str) -> bool:
    return sum(word.key not in ARTICLES for word in words_of(name)) > 1


def _differ_in_script(one: str, other: str) -> bool:
    return bool(_LATIN.search(one)) != bool(_LATIN.search(other))


def _pieces(word: Word, text: str) -> list[str]:
    """Part a word at apostrophes and spaces, so that "Moana's" shows "Moana"."""
    written = text[word.start : word.end]
    return [part.letters for piece in regex.split(r"['\s]", written) for part in words_of(piece)]
