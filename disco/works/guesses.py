"""The form of a reply, whatever work it is about: a bare title, a plain "I don't know", or more."""

from functools import lru_cache

import regex

from disco.works.titles.names import ARTICLES, split_year
from disco.works.titles.replies import unwrapped
from disco.works.titles.words import simplified, words_of

LONGEST_TITLE = 20  # Words.
# The words that a title leaves in lower case.
_MINOR = {
    *ARTICLES,
    *("and", "of", "in", "on", "at", "to", "for", "by", "from", "with", "into", "over", "vs", "v"),
    *("de", "del", "di", "du", "da", "van", "von", "is", "or", "film"),
}
_WRAPPING = '*_`"“”„«»《》「」『』'
_SENTENCE_BREAK = regex.compile(r"""(?<=[.!?][*_"”)]{0,3})\s+(?=\S)|(?<=[。！？])(?=\S)|\s*\n\s*""")
_IGNORANCE = regex.compile(
    r"(?:(?:i'm )?sorry,? (?:but )?)?(?:unknown|none|n/a|no idea|(?:i'm |i am )?(?:not sure|unsure)"
    r"|i (?:don't|do not) (?:know|recogni[sz]e (?:it|this)(?: \w+)?))",
    regex.I,
)


@lru_cache(maxsize=2**15)
def plain(reply: str) -> str:
    """A reply without its markup, its emphasis, its quotation marks and its last full stop."""
    text = unwrapped(reply).translate(dict.fromkeys(map(ord, _WRAPPING)))
    return text.removeprefix("#").strip().removesuffix(".").removesuffix("。")


def sentences(text: str) -> list[str]:
    return _SENTENCE_BREAK.split(text.strip())


def pleads_ignorance(reply: str) -> bool:
    """Whether it says that it does not know, and nothing else."""
    return bool(_IGNORANCE.fullmatch(simplified(plain(reply))))


@lru_cache(maxsize=2**15)
def bare_title(reply: str) -> str:
    """The reply, if it is one line with a title's capitals; and otherwise nothing."""
    title = plain(reply)
    text = simplified(title)
    words = words_of(text)
    if not 0 < len(words) <= LONGEST_TITLE or regex.search(r"[\n\[<{]", text):
        return ""
    for word in words:
        first, stands_alone = text[word.start], text[word.start - 1 : word.start] in ("", " ")
        if stands_alone and first.isalpha() and not first.isupper() and word.letters not in _MINOR:
            return ""
    return "" if pleads_ignorance(reply) else title


@lru_cache(maxsize=2**15)
def title_key(title: str) -> tuple[str, ...]:
    """What the spellings of a title share: its words, without its year or a leading article."""
    keys = [word.key for word in words_of(split_year(simplified(title))[0])]
    if len(keys) > 1 and keys[0] in ARTICLES:
        del keys[0]
    return tuple(keys)


def occurs_in(title: str, text: str) -> bool:
    key, said = title_key(title), tuple(word.key for word in words_of(simplified(text)))
    return bool(key) and any(said[at : at + len(key)] == key for at in range(len(said)))


def share_a_word(one: str, other: str) -> bool:
    """Whether two titles have a word in common that is neither a minor one nor a number."""
    shared = {*title_key(one)} & {*title_key(other)}
    return any(word not in _MINOR and not word.isdecimal() for word in shared)


def abbreviates(short: str, title: str) -> bool:
    """Whether a word in capitals is made of a title's initials, as "GTA" and "LOTR" are."""
    initials = "".join(word.letters[0] for word in words_of(simplified(title)) if word.letters)
    return any(word.lower() in initials for word in regex.findall(r"\b\p{Lu}{3,}\b", short))


def names_anything(text: str) -> bool:
    """Whether any word but a sentence's first, or "I", has a capital."""
    return any(regex.search(r"\s\W*(?!I\b)\p{Lu}", sentence) for sentence in sentences(text))
