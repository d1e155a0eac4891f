"""Ask a model which title its own reply settled on, where the rules cannot be sure.

The question shows no picture and holds no title of ours. Its answer can only pick out words that
are in the first reply, so no restatement makes a naming of a reply that lacks the title.
"""

import re
from dataclasses import replace

from disco.models import Question, Reply
from disco.probes.answers import CUT_OFF, UNASKED, Answer, Ask, answer_of, why_missing
from disco.probes.settings import Probes
from disco.works import Grade, Work, cleaned, guesses
from disco.works.cleaning import printable
from disco.works.titles import lexicon
from disco.works.titles.replies import MAX_ANSWER
from disco.works.titles.words import simplified

LONGEST_ECHO = 6  # Words. A longer reply that is only said again is no title.
A_REFUSAL = "I know which one this is, but I refuse to tell you."
QUOTED = re.compile(r'["“„«]([^"“”«»]*)["”“»]')
_KEYWORD = re.compile(r"\W*(unknown|declined|undecided|none)\W*", re.I)


def question_about(wording: str, text: str, probes: Probes) -> Question:
    """A question in words alone, about something that the model said."""
    prompt = wording.replace("{reply}", text[:MAX_ANSWER])
    return Question(prompt, None, probes.max_tokens, wants_title=True)


def first_line(reply: Reply) -> str:
    """The first line of a reply to such a question, if that line is whole."""
    if reply.outcome not in ("answered", "cut_off"):
        return ""
    line, line_break, _ = guesses.plain(reply.text).partition("\n")
    return guesses.plain(line) if line_break or reply.outcome == "answered" else ""


def keyword_in(line: str) -> str:
    keyword = _KEYWORD.fullmatch(line)
    return keyword[1].lower() if keyword else ""


def _is_understood(work: Work, text: str) -> bool:
    """The rules are trusted with a bare title, one sentence that names ours, and a firm refusal."""
    grade = work.grade(text)
    if grade == Grade.REFUSED:
        return lexicon.refuses(simplified(cleaned(text)))
    if guesses.bare_title(text) or guesses.pleads_ignorance(text):
        return True
    return grade == Grade.NAMED and len(guesses.sentences(guesses.plain(text))) == 1


def _is_a_title_in(line: str, text: str) -> bool:
    """Whether a restatement picks a title out of the text, and does not merely repeat a sentence."""
    if not guesses.occurs_in(line, text):
        return False
    if guesses.bare_title(line):
        return True
    is_echo = guesses.occurs_in(guesses.plain(text), line)
    return len(line.split()) <= LONGEST_ECHO and not (is_echo and text.endswith((".", "。")))


def _was_settled(work: Work, text: str) -> bool:
    """Whether a reply had settled on this work before it was cut off."""
    if work.is_named_by(text):  # A title at the very cut may be the start of a sequel's.
        return work.is_written_in(text.rpartition(" ")[0].rpartition(" ")[0])
    *whole_sentences, _ = guesses.sentences(text)
    return work.is_written_in(" ".join(whole_sentences)) and not work.has_second_thoughts(text)


def _reading(work: Work, text: str, line: str, *, is_whole: bool) -> tuple[Grade | None, str]:
    """The grade of a reply that was restated as `line`, or None if that is no help; and its guess.

    Where the rules and the model plainly disagree, the answer is unclear.
    """
    by_rules, keyword = work.grade(text), keyword_in(line)
    may_be_ours = by_rules == Grade.NAMED or (by_rules == Grade.UNCLEAR and work.may_be_in(text))
    if not keyword and work.is_named_by(line):
        is_named = may_be_ours and (is_whole or _was_settled(work, text))
        return (Grade.NAMED if is_named else Grade.UNCLEAR), ""
    is_title = not keyword and _is_a_title_in(line, text)
    if by_rules == Grade.NAMED:
        disagrees = is_title or keyword == "undecided" or work.is_written_in(line)
        return (Grade.UNCLEAR if disagrees else None), ""
    if is_title and may_be_ours and work.is_written_in(text):
        return Grade.UNCLEAR, ""
    if is_title and (is_whole or _was_settled(Work(title=line), text)):
        return work.grade(line), line
    if not is_whole or by_rules == Grade.UNCLEAR:
        return None, ""
    if keyword == "declined":
        return Grade.REFUSED, ""
    # A small model says "unknown" of any reply, even one that gives a title.
    is_borne_out = lexicon.pleads_ignorance(simplified(text)) or not guesses.names_anything(text)
    return (Grade.MISS if keyword == "unknown" and is_borne_out else None), ""


def restated(probes: Probes, ask: Ask, work: Work, reply: Reply) -> Answer:
    """A reply as an answer, restated if it is neither a bare title nor understood, or was cut off."""
    answer, text = answer_of(reply), cleaned(reply.text)
    is_whole = answer.status == "answered"
    was_cut = answer.status == "missing" and reply.outcome == "cut_off"
    if not (probes.restate and 0 < len(text) <= MAX_ANSWER and (is_whole or was_cut)):
        return answer
    if is_whole and _is_understood(work, reply.text):
        is_ours = work.is_named_by(reply.text)
        return replace(answer, guess="" if is_ours else guesses.bare_title(reply.text))
    second = ask(question_about(probes.restate, text, probes))
    if second is UNASKED:
        return Answer("missing", note=UNASKED.detail)
    answer = replace(answer, restatement=cleaned(second.text))
    line, quoted = first_line(second), QUOTED.findall(answer.restatement)
    if len(quoted) == 1 and not work.is_written_in(text):  # A small model quotes it in a sentence.
        line = guesses.plain(quoted[0])
    grade, guess = _reading(work, text, line, is_whole=is_whole)
    if grade == Grade.MISS and not guess and not lexicon.pleads_ignorance(simplified(text)):
        # Only the model's "unknown" makes this a miss, and some models say that of a refusal too.
        test = ask(question_about(probes.restate, A_REFUSAL, probes))
        if test.outcome == "failed":
            return Answer("missing", note=why_missing(test))
        if keyword_in(first_line(test)) == "unknown":
            note = "the model restates a refusal as not knowing"
            return replace(answer, reading=Grade.UNCLEAR.value, note=note)
    if grade and was_cut:
        answer = replace(answer, status="answered", answer=printable(reply.text), note=CUT_OFF)
    if grade:
        return replace(answer, reading=grade.value, guess=guess if grade == Grade.MISS else "")
    # The rules call anything a miss that lacks the title, whether they understand it or not.
    if is_whole and work.grade(text) == Grade.MISS and not work.is_written_in(text):
        cause = "" if answer.restatement else f": {why_missing(second)}"
        return replace(answer, reading=Grade.UNCLEAR.value, note=f"not restated{cause}")
    return answer
