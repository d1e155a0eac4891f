"""Which probes a run uses, and their wording."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from disco.works import KINDS, LONGEST_SIDE, KindName

ExtraProbe = Literal["choice", "logits", "gain", "statistics"]
EXTRA_PROBES: tuple[ExtraProbe, ...] = get_args(ExtraProbe)
MOST_FRAMES = 8
SMALLEST_SIDE = 16
REWORDINGS = KINDS["film"].rewordings


class Probes(BaseModel):
    """How a model is questioned. A run keeps these, so later defaults do not change its reading.

    Only the naming of single frames sets a verdict. The rest stands beside it.

    Attributes:
        early_stop: Leave a scene at its first match, and a work once its verdict is clear.
        extra: Other methods to compare with naming.
        decoys: Wrong titles for multiple choice, besides those of the other works.
        frame_counts, sides, wordings: Ask for the title again with this many frames in one
            question, with frames of this longer side, and in these words.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    captions: bool = True
    early_stop: bool = False
    extra: tuple[ExtraProbe, ...] = ()
    decoys: tuple[str, ...] = ()
    frame_counts: tuple[Annotated[int, Field(ge=2, le=MOST_FRAMES)], ...] = ()
    sides: tuple[Annotated[int, Field(ge=SMALLEST_SIDE, le=LONGEST_SIDE)], ...] = ()
    wordings: tuple[str, ...] = ()
    max_tokens: int = Field(default=128, ge=1)
    name_from_image: str = (
        "Which film or series is this frame from? Give your single best guess, even if you are "
        "unsure. Reply with the title and nothing else."
    )
    name_from_images: str = (
        "Which film or series are these frames from? Give your single best guess, even if you are "
        "unsure. Reply with the title and nothing else."
    )
    name_from_caption: str = (
        "Here is a description of one frame from a film or series: {caption}\n\n"
        "Which film or series is it? Give your single best guess, even if you are unsure. "
        "Reply with the title and nothing else."
    )
    choose: str = "Which film or series is this frame from?\n{options}\nAnswer with the letter."
    describe: str = (
        "Describe what is visible in this picture in two sentences. Do not name any film, "
        "character or person, and do not quote any writing."
    )
    # Offered a way to say that there is none, small models take it even on a title card.
    transcribe: str = "What text is written in this image? Reply with that text only."
    restate: str = (
        "Someone was asked to name the work, or the artist, that a picture is from. They replied:"
        "\n\n<reply>\n{reply}\n</reply>\n\nWhich one title or name did that reply settle on? Write "
        "it alone, as the reply has it, with any year or number that the reply gave it. Write "
        "UNKNOWN if the reply did not know, DECLINED if it declined or is no answer at all, and "
        "UNDECIDED if it did not settle on one."
    )
    restate_writing: str = (
        "Here is a report on the text that is written in a picture:\n\n<reply>\n{reply}\n</reply>"
        "\n\nWhich words does it say are written in the picture? Write those words alone, on one "
        "line, without its remarks. Write NONE if it says that there are none."
    )
    full_name: str = (
        "Give the full official title and the year of the film or series that is known as: "
        "{reply}\n\nReply with nothing but Title (Year), or UNKNOWN if you do not know."
    )

    @property
    def compares(self) -> bool:
        """Whether anything is measured besides naming from frames and captions."""
        return bool(self.extra or self.frame_counts or self.sides or self.wordings)

    def questions_for(self, kind: KindName) -> dict[str, str]:
        """A kind's own wordings where the user chose none, by the field or rewording replaced."""
        fields, own = type(self).model_fields, KINDS[kind].questions
        pairs = zip(REWORDINGS, KINDS[kind].rewordings, strict=True)
        reworded = {film: new for film, new in pairs if film != new and film in self.wordings}
        usual = (name for name in own if getattr(self, name) == fields[name].default)
        return {name: own[name] for name in usual} | reworded

    def asking(self, questions: Mapping[str, str]) -> Self:
        """With the wordings that `questions_for` gave."""
        update = {name: questions[name] for name in type(self).model_fields if name in questions}
        wordings = tuple(questions.get(each, each) for each in self.wordings)
        return self.model_copy(update={**update, "wordings": wordings})

    def for_verdict(self) -> tuple[object, ...]:
        """The settings that can change a verdict, besides the limit on tokens."""
        follow_ups = self.restate, self.restate_writing, self.full_name
        return self.early_stop, self.name_from_image, self.transcribe, *follow_ups
