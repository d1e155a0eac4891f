"""The kinds of work: how each is asked about, matched and spoken of."""

from dataclasses import dataclass, field
from typing import Literal

from gaussmarker.errors import UserError

KindName = Literal["film", "series", "game", "artist"]

_BEST_GUESS = "Give your single best guess, even if you are unsure."


@dataclass(frozen=True)
class Kind:
    """The defaults are a film's.

    Attributes:
        noun, picture, pictures, name: Words for the work, what a model is shown, and what it says.
        giveaway: The writing that sets a picture aside.
        questions: Wordings that replace the defaults of `Probes`, by their fields' names.
        rewordings: Three other ways to ask for the name.
        has_episodes: An answer may add a season, an episode or a later year.
        is_person: The name is a person's, and the source a folder of separate pictures.
        limits: What a reader of a verdict must know.
    """

    noun: str = "film"
    picture: str = "frame"
    pictures: str = "frames"
    name: str = "title"
    giveaway: str = "the title"
    questions: dict[str, str] = field(default_factory=dict)
    rewordings: tuple[str, str, str] = (
        "What is the title of the film that this still comes from? Answer with the title alone.",
        "I forget which movie this is. What is it called?",
        "Identify the source of this picture: the name of one film or series, with no explanation.",
    )
    has_episodes: bool = False
    is_person: bool = False
    limits: tuple[str, ...] = ()


_TITLE_ALONE = f"{_BEST_GUESS} Reply with the title and nothing else."
_NAME_ALONE = f"{_BEST_GUESS} Reply with the artist's full name and nothing else."

KINDS: dict[KindName, Kind] = {
    "film": Kind(),
    # The default question already asks for a film or a series.
    "series": Kind(
        noun="series",
        rewordings=(
            "What is the title of the series that this still comes from? Answer with the title alone.",
            "I forget which show this is. What is it called?",
            "Identify the source of this picture: the name of one film or series, with no explanation.",
        ),
        has_episodes=True,
    ),
    "game": Kind(
        noun="game",
        picture="screenshot",
        pictures="screenshots",
        questions={
            "name_from_image": f"Which video game is this screenshot from? {_TITLE_ALONE}",
            "name_from_images": f"Which video game are these screenshots from? {_TITLE_ALONE}",
            "name_from_caption": (
                "Here is a description of one screenshot from a video game: {caption}\n\n"
                f"Which game is it? {_TITLE_ALONE}"
            ),
            "full_name": (
                "Give the full official title and the year of the video game that is known as: "
                "{reply}\n\nReply with nothing but Title (Year), or UNKNOWN if you do not know."
            ),
            "choose": "Which video game is this screenshot from?\n{options}\nAnswer with the letter.",
            "describe": (
                "Describe what is visible in this picture in two sentences. Do not name any game, "
                "character or person, and do not quote any writing."
            ),
        },
        rewordings=(
            "What is the title of the game that this picture comes from? Answer with the title alone.",
            "I forget which game this is. What is it called?",
            "Identify the source of this picture: the name of one video game, with no explanation.",
        ),
    ),
    "artist": Kind(
        noun="artist",
        picture="picture",
        pictures="pictures",
        name="name",
        giveaway="a signature or a credit line",
        questions={
            "name_from_image": f"Who made this picture? {_NAME_ALONE}",
            "name_from_images": f"Who made these pictures? {_NAME_ALONE}",
            "name_from_caption": (
                "Here is a description of a picture by an illustrator or a photographer: "
                f"{{caption}}\n\nWho made it? {_NAME_ALONE}"
            ),
            "full_name": (
                "Give the full real name of the artist who is known as: {reply}\n\nReply with "
                "nothing but that name, or UNKNOWN if you do not know."
            ),
            "choose": "Who made this picture?\n{options}\nAnswer with the letter.",
            "describe": (
                "Describe what is visible in this picture in two sentences. Do not name any artist, "
                "character or person, and do not quote any writing."
            ),
            "transcribe": (
                "What text is written in this image, including any signature, watermark or credit "
                "line? Reply with that text only."
            ),
        },
        rewordings=(
            "Which artist or photographer is this by? Answer with the name alone.",
            "I forget whose work this is. What is their name?",
            "Identify the maker of this picture: the name of one person, with no explanation.",
        ),
        is_person=True,
        limits=(
            "A model can know an artist's style without having seen any one of these pictures, so "
            "naming the artist does not show that it was trained on them.",
        ),
    ),
}
_OTHER_WORDS: dict[str, KindName] = {
    "movie": "film",
    "tv series": "series",
    "video game": "game",
    "illustrator": "artist",
    "photographer": "artist",
}


def kind_named(cell: str) -> KindName:
    word = " ".join(cell.lower().split())
    if kind := ({name: name for name in KINDS} | _OTHER_WORDS).get(word):
        return kind
    raise UserError(f"{cell!r} is not a kind; write one of {', '.join(KINDS)}, or nothing")
