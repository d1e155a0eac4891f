"""The check for writing: whether a frame spells out the title that the model gave for it.

Asked for a frame's writing, a model may go on to say which film it is. That remark is no writing.
"""

import re
from pathlib import Path

from disco.models import Question, Reply
from disco.probes.answers import UNASKED, Ask, why_missing
from disco.probes.restating import QUOTED, first_line, keyword_in, question_about
from disco.probes.settings import Probes
from disco.works import Grade, Work, cleaned, guesses

FEWEST_READ = 48  # Tokens of a frame's writing that are searched for its title.
# "I'm sorry, I can't see any text" reports on the frame, and declines nothing.
_SEES_NO_WRITING = re.compile(
    r"(?i)\b(?:no|(?:see|find|detect|read|discern|identify|make out|contain|n.t) any)"
    r" (?:(?!other|more|further|additional)\w+ ){0,2}(?:text|writing|words|signature)\b"
    r"(?:,? (?:or )?(?:writing|text|signature|watermark|credit line|(?:is )?written))*"
)
_SPEAKS_OF_WRITING = re.compile(
    r"(?i)\b(?:read|say|writ|text|word|letter|title|subtitle|caption|logo|sign|watermark|credit"
    r"|spell|print|except|besides|apart|aside|other than|only)"
)


def question(probes: Probes, image: Path) -> Question:
    return Question(probes.transcribe, image, max(FEWEST_READ, 2 * probes.max_tokens))


def _may_be_a_remark(work: Work, sentence: str) -> bool:
    """Whether a sentence that holds the title is prose, and does not give the title as written."""
    if sum(word.islower() for word in sentence.split()) < 2:
        return False
    if not _SPEAKS_OF_WRITING.search(_SEES_NO_WRITING.sub("", sentence)):
        return True
    quoted = QUOTED.findall(sentence)
    return bool(quoted) and not any(map(work.is_written_in, quoted))


def shows_title(probes: Probes, ask: Ask, work: Work, transcript: str) -> bool | None:
    """Whether a transcript gives the title as written in the picture. None until that is asked."""
    if not work.is_written_in(transcript):
        return False
    said = guesses.sentences(transcript)
    holding = [sentence for sentence in said if work.is_written_in(sentence)]
    # A title with a stop in it, or on two lines, is in no one sentence.
    if not all(_may_be_a_remark(work, sentence) for sentence in holding or [transcript]):
        return True
    if _SEES_NO_WRITING.search(transcript):
        return False
    # One sentence alone may be a subtitle.
    if not probes.restate_writing or (len(said) == 1 and not QUOTED.search(transcript)):
        return True
    second = ask(question_about(probes.restate_writing, transcript, probes))
    if second is UNASKED:
        return None
    line = first_line(second)
    is_other_writing = guesses.occurs_in(line, transcript) and not work.is_written_in(second.text)
    return not (keyword_in(line) == "none" or is_other_writing)


def why_unchecked(work: Work, writing: Reply) -> str | None:
    # Shown no writing, a small model rambles or loops until it is cut off.
    ran_on = writing.outcome == "cut_off" and cleaned(writing.text)
    if writing.outcome != "answered" and not ran_on:
        return why_missing(writing)
    if work.grade(writing.text) == Grade.REFUSED and not _SEES_NO_WRITING.search(writing.text):
        return "refused"
    return None
