"""Whether an answer's clauses put one title forward, and no other.

A *claim* is a place where an answer gives its guess: alone in a sentence, or after words such as
"this is from". Every word that leads up to a claim of our title must be understood. Claims are
read in order, so a correction replaces what came before it. What the rules do not understand is
unclear, and the model is asked to restate it, so add no rule for a new wording.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from disco.works.grades import Grade
from disco.works.kinds import Kind
from disco.works.titles.phrases import Clause
from disco.works.titles.symbols import SYMBOL, pattern

LONGEST_CLAUSE = 80  # Symbols. No longer one is understood, which keeps the time linear.
_has = {
    name.lower(): pattern(name).search
    for name in (
        *("OURS", "NEAR", "NOT", "DOUBT", "ASIDE", "SEQUEL", "HEDGE", "BUT", "UNDO", "REVISE"),
        *("MAYBE", "QUESTION", "BULLET", "BLOCK", "NUMBERED", "KIND", "OTHER_KIND"),
    )
}

# The clause is about what the model was shown.
_ANCHOR = pattern(
    """(?: SUBJECT | (?<=^|PLAIN|BULLET) (?:ANSWER|NOUN) ) FILLER* (?:IS|SHOWS) | IS FILLER* SUBJECT
    | IS FILLER* FROM | (?<=THAT) IS | GUESS | ^BULLET? FILLER* (?:IS|SHOWS|ANSWER COLON)"""
)
_OPENS = pattern("BULLET? FILLER* (?:ARTICLE|FROM|SUBJECT)")
_DESCRIBES = pattern(
    """MODIFIER+ (?=PAD* (?:NOUN|SUBJECT|NUMBERED))
    | (?<=NOUN) (?:WORD|FROM|AND|YEARS)* WORD YEARS? (?=OURS|FROM)
    | (?<=(?:IS|SHOWS) PLAIN* SUBJECT) WORD{1,2} (?=FROM) | (?:CASELESS|PAD)+ OF (?=NOUN)
    | (?<=SUBJECT) (?:FROM|OF) ARTICLE? WORD{1,2} (?=FROM)
    | (?<=NOUN YEARS? (?:WORD|FROM|YEARS)*) (?:BY|FROM|CREDIT) NAME+ (?=YEARS? CLOSED|FROM YEARS)
    | NAME* OWNER (?=YEARS? CLOSED) | (?<=NOUN|FROM NAME) NAME (?=CLOSED)
    | (?<=FROM) NAME (?=NAME CLOSED) | (?<=^|IS|FROM) (?:NAME|CASELESS)+ OF (?=CLOSED)
    | (?<=SHOWS) (?:MODIFIER|PLAIN|WITH|CREDIT)+? (?=(?:FROM|IN) ARTICLE? MODIFIER* NOUN? OURS)
    | (?<=IS FILLER*) (?: (?:NAME|AND|CREDIT){2,} (?=FROM|IN) | NAME (?=(?:FROM|IN) ~TITLE) )"""
)
_LEAD = pattern("BULLET? PLAIN* OURS")
_MISLEADS = pattern(
    """(?:SHOWS FILLER*|^FROM|ARTICLE) TITLE | ARTICLE CLOSED NOUN | ^FILLER* (?:IN|OF) OURS
    | NUMBER NOUN | ^BULLET? (?:YEARS|SUBJECT) TITLE"""
)
_OF_A_FRANCHISE = pattern("KIND (?:FROM|OF) TITLE")
_BARE = pattern("BULLET? FILLER* $")
_TAIL = pattern(
    """OURS PLAIN* $ | OURS PLAIN* (?:CREDIT|SET) | OURS YEARS? THAT WORD | OURS PLAIN* BY NAME NAME
    | CLOSED PLAIN* (?:BY|WITH|FROM|OWNER+ $)
    | TITLE IN (?:OF|CASELESS|PAD)* SUBJECT IS? $ | OURS YEARS? IS ARTICLE MODIFIER* NOUN
    | CLOSED YEARS? (?:LINK|IS) (?:PLAIN|UNKNOWN|AND|NUMBER)* SUBJECT (?:FILLER|IS|GUESS|OF)* $"""
)
# Japanese and Korean end with the verb, so the words after the title make it a guess.
_VERB_LAST = pattern(
    """(?:PLAIN|CASELESS|WORD|AND|NUMBER)* (?<!IS|NUMBER) CLOSED
      (?:PLAIN|CASELESS)*? (?<!CASELESS) (?:IS|GUESS) PAD* $
    | (?:CASELESS|WORD) NOUN CLOSED PLAIN* $ | CASELESS OF CLOSED YEARS $"""
)
_FREE_TAIL = pattern("CLOSED YEARS? (?! (?:COLON|AND)? (?:PROPER|NUMBER) | MAKER ) ~QUOTED* $")
_SPOILS_TAIL = pattern(
    """^(?:(?!CREDIT|WITH).)* BLOCK | SEQUEL (?!LINK) | OR FILLER* FROM? (?:PROPER|QUOTED|LONGER)
    | (?:IS NOT|NOT IS) PLAIN* $"""
)
_DENIES = pattern(
    """BULLET? PLAIN* (?: NOT PLAIN* OURS | OURS PLAIN* NOT ) PLAIN* (?:CREDIT .*)?"""
)
_ITS_SEQUEL = pattern("SEQUEL PLAIN* OURS | OURS (?:OF|PAD)? (?:SEQUEL|PART)")
_DECIDES = pattern("ANSWER|GUESS")
_FIRM = pattern("ANSWER|FROM|NOUN")
_TITLE_LIKE = "(?:PROPER|NUMBER|OWNER|(?:LINK|ARTICLE|AND|COLON|WITH|PAD){1,2} (?=PROPER))*+"
_RIVAL = pattern(
    f"""(?P<lead> ^BULLET? OR? PLAIN*? | SUBJECT FILLER* IS PLAIN*? | GUESS PLAIN*? )
    (?: (?P<sure> QUOTED|LONGER )
      | (?<!ARTICLE|SHOWS|IN|OF|NOUN FROM|YEARS FROM) (?:THE|CAPITAL|NUMBER? NAME) {_TITLE_LIKE}
        (?<!OWNER) (?! MODIFIER* (?:NOUN|SUBJECT|MAKER) )
      | (?<=(?:MAYBE|REVISE|ANSWER|GUESS) (?:FILLER|IS|FROM|COLON|SUBJECT)*) (?P<vague>CASELESS|WORD{{1,4}})
        (?=(?:IS|FILLER)* $)
    ) (?P<tail> .* )"""
)
_ALONE = pattern("(?:PLAIN|OR)* $")
_SET_ASIDE = pattern("PLAIN* (?:NOT|ASIDE|SEQUEL)")
_RETRACTS = pattern("(?=.* NOT) (?:PLAIN|NOT)+ $")
_A_LIST = pattern(
    f"(?:THE|NAME|CAPITAL) {_TITLE_LIKE} (?<!OWNER) $ | AND? (?:QUOTED|LONGER|NEAR)"
    "| (?:AND|ARTICLE) PROPER+ $ | PROPER+ OR | ~KIND* OTHER_KIND ~KIND* $"
)
_UNREAD = pattern("(?!PAD+ $) (?:UNKNOWN|PAD|SUBJECT|LINK|AND){1,6} $")
_A_LINE = pattern("(?:UNKNOWN|PAD|SUBJECT|LINK|AND){1,6} $ | . PROPER ~COLON* NAME $")
_UNREAD_LABEL = pattern("(?:UNKNOWN|PAD){1,3} COLON (?:ARTICLE|PROPER|QUOTED|CASELESS|NUMBER)")
# "Torn between Heat and Thief", "von Fritz Langs Metropolis"
_TWO_RUN_TOGETHER = pattern("(?:HEDGE|UNKNOWN) .* LONGER")
_SUBTITLE = pattern("DASH (?:THE|NAME) (?:UNKNOWN|PROPER|LINK|ARTICLE|AND|PAD|WITH)*")
_SECOND_THOUGHT = pattern(
    """^OR | (?:^|IS) (?:PLAIN|CREDIT)* (?:SEQUEL|PART|NUMBER (?:NOUN|SUBJECT)) (?:PLAIN)* $
    | (?<!ASIDE .*|SEQUEL .*|NOT .*) (?:LONGER|NEAR|(?:QUOTED|NAME) YEARS|^QUOTED) (?!.* (?:SEQUEL|NOT))
    | MAYBE .* (?:QUOTED|NAME) | ^(?:PROPER|QUOTED)+ (?:IS|WORD) .* MAYBE | OR FROM? QUOTED"""
)
_NAMES = pattern("QUOTED|LONGER|NAME")
_CONTRASTS = pattern("QUOTED|LONGER|NAME|ASIDE")
_NOT_ITS_YEAR = pattern("SET|NOT|SEQUEL|QUOTED|LONGER|ASIDE ~YEARS* NAME")
_YEAR_OF_TITLE = pattern("OURS (?:NOUN|NUMBERED|FROM|PAD|ARTICLE)* (YEARS)")
_IN_PASSING = pattern("CASELESS OF? TITLE | TITLE PAD? CASELESS | SET IN? TITLE")
_ANOTHER_YEAR = pattern("OURS (?:FROM|PAD)? WRONG_YEAR")
_YEARS, _UNKNOWN, _LINES = pattern("YEARS"), pattern("UNKNOWN"), pattern("LINE+")
_JUST_NAMED, _OPEN = pattern("OURS YEARS? $"), pattern("TITLE $")
_RIVAL_TOO = pattern("OR|LONGER|OURS (?:SEQUEL|PART)")
_DENIES_RIVAL = pattern("PLAIN* NOT (?:PLAIN|ASIDE|SEQUEL)* (?:QUOTED|LONGER|PROPER+) PLAIN*")
_MAKES_WAY = pattern(
    "DOUBT | NOT PLAIN* (?:QUOTED|LONGER|PROPER) | ^NOT+ $ | (?:QUOTED|UNKNOWN) PLAIN* NOT $"
)
_CASELESS = pattern("CASELESS|WORD NOUN CLOSED")
_LABEL, _FIELD = pattern("(?:ANSWER|NOUN) COLON").search, pattern("BULLET? NAME COLON").match
_PARALLEL = pattern("(?:IS|FILLER)+ $").match
_ITS_MAKER = pattern("PAD? FROM").match
_GUESSED = pattern("GUESS FILLER* CLOSED").search
# After a title and a comma, a credit or words without capitals offer no other title.
_REMARK = pattern(
    """YEARS COMMA NAME NAME $ | COMMA (?:WORD|SUBJECT)+ FROM NAME+ (?:FROM YEARS)? $
    | (?:IS|GUESS|FROM|NOUN) TITLE COMMA (?: (?:WORD|PAD|SUBJECT|LINK)+ | CASELESS PAD ) $"""
).search
_CLOSED = SYMBOL["closed"]
_FITS, _WRONG = pattern("YEAR").match, pattern("WRONG_YEAR").match


class _Claim(NamedTuple):
    firm: bool
    """It can only be a guess at the title, and not, say, a character's name."""
    tentative: bool
    cued: bool = False
    """It is plainly a title, and words lead up to it."""


@dataclass
class Reading:
    """What an answer has said so far."""

    kind: Kind
    ours: _Claim | None = None
    rivals: list[_Claim] = field(default_factory=list)
    unsettled: bool = False
    """Something casts doubt on the claims."""
    unread: bool = False
    """The title came up in a way that is not understood."""
    compared: bool = False
    """The title came up for another reason, or was taken back."""
    labelled: bool = False
    """Our claim is a field, so that later lines such as "Source: ..." are fields too."""
    year: str = ""

    @property
    def grade(self) -> Grade:
        if self.ours:
            fits = not self.year or _FITS(self.year)
            return Grade.NAMED if fits and not (self.rivals or self.unsettled) else Grade.UNCLEAR
        if self.unread or (self.compared and not any(rival.firm for rival in self.rivals)):
            return Grade.UNCLEAR
        return Grade.MISS

    def read(self, clauses: Sequence[Clause]) -> None:
        listed = sum(bool(_has["bullet"](clause.symbols)) for clause in clauses) > 1
        for clause in clauses:
            symbols = clause.symbols
            if _has["undo"](clause.joint):
                self._take_back()
            self.unsettled |= bool(_has["hedge"](symbols))
            if len(symbols) > LONGEST_CLAUSE:
                self.unread |= bool(_has["ours"](symbols) or _has["near"](symbols))
                self.unsettled |= bool(_has["ours"](symbols) or _has["but"](clause.joint))
            elif _has["ours"](symbols):
                self._read_title(clause, listed and bool(_has["bullet"](symbols)))
            else:
                self._read_other(clause, listed and bool(_has["bullet"](symbols)))
                self.unread |= bool(_has["near"](symbols) or _TWO_RUN_TOGETHER.search(symbols))

    def _take_back(self) -> None:
        self.compared |= bool(self.ours)
        self.ours, self.rivals, self.unsettled, self.year = None, [], False, ""

    def _read_title(self, clause: Clause, listed: bool) -> None:
        symbols = clause.symbols
        found = _has["ours"](symbols)
        assert found
        lead, tail = symbols[: found.start()], symbols[found.start() :]
        if self._is_claim(clause, lead, tail, listed):
            self._claim(clause, lead, tail)
        elif _ANOTHER_YEAR.match(tail) and not (
            self.ours or _has["numbered"](tail) or _has["other_kind"](symbols)
        ):
            self.rivals += [_Claim(firm=True, tentative=True)] * (not _has["not"](symbols))
        elif (_DENIES.fullmatch(symbols) and not _has["question"](clause.end)) or (
            _ITS_SEQUEL.search(symbols) and not (self.ours or self.kind.has_episodes)
        ):
            self.unsettled |= bool(self.ours)
        else:
            aside = bool(_has["aside"](symbols) or _IN_PASSING.search(symbols))
            self.compared |= aside
            self.unread |= not aside
            self.unsettled |= bool(self.ours) and bool(
                _has["not"](symbols) or _has["but"](clause.joint) or _RIVAL_TOO.search(symbols)
            )

    def _is_claim(self, clause: Clause, lead: str, tail: str, listed: bool) -> bool:
        if _BARE.match(lead):
            if listed:
                return False
            # After a comma, a bare title may be the second of a list.
            if clause.before and not (_follows(clause, lead) or _VERB_LAST.match(lead + tail)):
                lead = clause.before + lead
                tail = _CLOSED + tail[1:] if _FIRM.search(lead) else tail
        if _has["block"](lead) or _MISLEADS.search(lead + tail[:2]) or _SPOILS_TAIL.search(tail):
            return False
        if not self.kind.is_person and _OF_A_FRANCHISE.search(lead + tail[0]):
            return self.kind.has_episodes and bool(_LEAD.fullmatch(lead + tail[0]))
        lead += tail[0]
        starts = [anchor.start() for anchor in _ANCHOR.finditer(lead, overlapped=True)]
        leads = [lead[start:] for start in starts] + [lead] * bool(_OPENS.match(lead))
        if _VERB_LAST.match(lead + tail[1:]) and _CASELESS.search(lead):
            return True
        if not any(map(_LEAD.fullmatch, [lead, *(_DESCRIBES.sub("", each) for each in leads)])):
            return False
        return bool(_TAIL.match(tail) or (starts and _FREE_TAIL.match(tail)))

    def _claim(self, clause: Clause, lead: str, tail: str) -> None:
        symbols = clause.symbols
        tentative = bool(_has["maybe"](symbols) or _has["question"](clause.end))
        claim = _Claim(bool(_FIRM.search(symbols) or _GUESSED(symbols)), tentative)
        stated = _YEAR_OF_TITLE.match(tail)
        year = stated[1] if stated else "".join(_YEARS.findall(lead)[-1:])
        other_kind = _has["other_kind"](symbols) and not _has["kind"](symbols)
        if other_kind or (_has["numbered"](symbols) and not self.kind.has_episodes):
            self.unread = self.unsettled = True
            return
        if _WRONG(year):
            self._rival(clause, lead, claim._replace(firm=True))
            return
        if _has["revise"](lead):
            self._take_back()
        elif not tentative and (lead or tail[0] == _CLOSED):
            self.rivals = [
                rival
                for rival in self.rivals
                if not rival.tentative and (rival.firm or not claim.firm)
            ]
            self.unsettled &= bool(self.ours) or not _DECIDES.search(symbols)
            if _DECIDES.search(symbols) and self.ours and self.ours.tentative:
                self.unsettled = False
        self.ours, self.year = claim, year or self.year
        self.labelled = bool(_LABEL(lead))
        self._note_year(tail)

    def _rival(self, clause: Clause, lead: str, claim: _Claim) -> None:
        overrules = _has["but"](clause.joint) or _DECIDES.search(lead)
        if not claim.tentative and (
            _has["revise"](lead) or (overrules and self.ours and self.ours.tentative)
        ):
            self._take_back()
            claim = claim._replace(firm=True)
        # An earlier mention cannot have been the guess, if this is plainly it.
        if claim.firm and claim.cued and not claim.tentative and (overrules or not clause.before):
            self.unread = False
        self.rivals.append(claim)

    def _read_other(self, clause: Clause, listed: bool) -> None:
        symbols, but = clause.symbols, bool(_has["but"](clause.joint))
        beside = bool(_JUST_NAMED.search(clause.before))
        is_credit = (self.labelled and _FIELD(symbols)) or (
            clause.before and not but and _ITS_MAKER(symbols)
        )
        found = None if is_credit else _RIVAL.search(symbols)
        if found and not (
            _has["block"](symbols[: found.start()]) or _SET_ASIDE.match(found["tail"])
        ):
            lead = found["lead"]
            bare = bool(_BARE.match(lead))
            whole = not listed and (
                but or _has["maybe"](lead) or (clause.end and not clause.before)
            )
            if not bare or (whole and _ALONE.match(found["tail"])):
                tentative = bool(_has["maybe"](symbols) or _has["question"](clause.end))
                corrects = not self.ours and self.compared and not tentative
                firm = bool(bare or corrects or found["sure"] or _FIRM.search(lead))
                second = (
                    but
                    or tentative
                    or _has["revise"](lead)
                    or (beside and _PARALLEL(lead))
                    or not found["tail"]
                )
                if firm or second or not self.ours:
                    cued = not (bare or found["vague"])
                    self._rival(clause, lead, _Claim(firm, tentative, cued))
                    return
        doubts = _has["doubt"](symbols)
        denies = _has["not"](symbols) and not doubts and not _NAMES.search(symbols)
        if denies and (but or _RETRACTS.match(symbols)):
            self._take_back()
        if self.ours:
            self._note_year(symbols)
            self.unsettled |= self._unsettles(clause, listed) or (
                but and not doubts and (self.ours.tentative or bool(_CONTRASTS.search(symbols)))
                and not _DENIES_RIVAL.fullmatch(symbols)
            )  # fmt: skip

    def _unsettles(self, clause: Clause, listed: bool) -> bool:
        """Whether a later clause may hold another guess, though no rule can read it as one."""
        symbols = clause.symbols
        if _SECOND_THOUGHT.search(symbols) or (not self.labelled and _UNREAD_LABEL.match(symbols)):
            return True
        if _JUST_NAMED.search(clause.before):
            if _ITS_MAKER(symbols) or _REMARK(clause.before[-2:] + SYMBOL["comma"] + symbols):
                return False
            if _OPEN.search(clause.before) and _SUBTITLE.fullmatch(clause.joint + symbols):
                return True
            return bool(
                _A_LIST.match(symbols) or (_OPEN.search(clause.before) and _UNREAD.match(symbols))
            )
        unstopped = not (clause.before or listed) and _LINES.fullmatch(clause.end)
        return bool(unstopped and _A_LINE.match(symbols) and _UNKNOWN.search(symbols))

    def _note_year(self, symbols: str) -> None:
        """Failing a year beside the title, the next one that may be its year must fit."""
        if not self.year and not _NOT_ITS_YEAR.search(symbols):
            self.year = "".join(_YEARS.findall(symbols)[:1])


def _follows(clause: Clause, lead: str) -> bool:
    """Whether the clause before makes way for a bare title: "Not Thief but Heat"."""
    if _has["undo"](clause.joint) or _has["revise"](lead) or _MAKES_WAY.search(clause.before):
        return True
    return bool(lead) and not (_UNREAD.match(clause.before) or _A_LIST.match(clause.before))
