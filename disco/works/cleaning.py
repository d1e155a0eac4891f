"""What a model said, without its reasoning and its markup. Every step takes linear time."""

import html
import re

_THOUGHT = (
    r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratch_?pad"
    r"|inner_monologue|chain_of_thought|thought_process|思考)"
)
_REASONING_MARK = re.compile(
    rf"(?P<close>[<◁][|｜]?(?:/|end[_▁](?:of[_▁])?){_THOUGHT}[|｜]?[>▷]|<\|{_THOUGHT}_end\|>"
    rf"|\[/{_THOUGHT}\]|<\|channel\|>\s?final|(?-i:assistantfinal)|<channel\|>|<unused95>"
    r"|\[BEGIN FINAL RESPONSE\]|^\.\.\.done thinking\.|^Here(?: is|'s) my response:)"
    rf"|[<◁][|｜]?(?:(?:begin|start)[_▁](?:of[_▁])?)?{_THOUGHT}(?:_start)?[|｜]?[>▷]"
    r"|(?-i:\[THINK\])|<\|channel\|?>\s?(?:analysis|thought)|<unused94>",
    re.I | re.M,
)
# These close with a mark that other things use too.
_REASONING_BLOCKS = (
    (re.compile('<details type="reasoning"'), "</details>"),
    (re.compile(r"<details>\s{0,9}<summary>\W{0,9}(?i:think|thought|reason)"), "</details>"),
    (re.compile(rf"```{_THOUGHT}\n"), "```"),
    (re.compile("<SUMMARY>"), "</SUMMARY>"),
    (re.compile("<CAPTION>"), "</CAPTION>"),
)
_TOKEN = re.compile(
    r"(?:<\|(?:im_start|start|start_header_id|header_start)\|>|<start_of_turn>|<\|turn>)"
    r" ?(?:assistant|model)|<[|｜][^\s<>]{1,40}>|<[^\s<>]{1,40}[|｜]>|◁/?\w{1,40}▷"
    r"|</?(?:s|eos|bos|pad|unk|eot|sep|image|unused\d+|0x[0-9A-F]{2}|[a-z]+(?:[_:][a-z0-9]+)+)>"
    r"|\[(?:/?INST|EOS|BOS|PAD|SEP|CLS|END FINAL RESPONSE|\|\w{1,20}\|)\]"
    r"|(?i:</?(?:answer|title|response|output|result|final|solution|conclusion|movie|film)>)"
    r"|```(?:\w{1,20}\n|json)?"
)
_ADDRESS = r"\((?:[^\s()]|\([^\s()]{0,200}\)){1,2000}+(?: \"[^\"\n]{0,200}\")?\)"
_SITE = r"(?:[\w-]{1,63}\.){1,5}[a-z]{2,10}|\[?\^?\d{1,2}\]?|(?i:sources?|imdb|wikipedia)"
_CITATION = re.compile(
    rf" ?\(\[(?:{_SITE})\]{_ADDRESS}\)|(?<=\S) ?\[(?:{_SITE})\]{_ADDRESS}"
    r"|(?<=\S) ?(?:<sup>)?(?:\[\^?\d{1,2}(?:[,–-] ?\d{1,2}){0,9}\^?\])(?:</sup>)?"
    r"|^\[\^?\d{1,2}\]:? .*|【\d[^【】\n]{0,80}†[^【】\n]{0,200}】|(?<=\S)【\d{1,2}】"
    r"|\ue200[^\ue200\ue201]{0,300}\ue201|(?:cite)?(?:turn\d{1,3}[a-z]{1,12}\d{1,3})"
    r"| ?\[(?:cite|citation|source|web|ref)[:_ ][^\[\]\n]{0,80}\]"
    r"|:contentReference\[[^\[\]]{0,40}\]\{[^{}]{0,40}\}",
    re.M,
)
# A search that was made, and not one that the reply recommends.
_SEARCH = re.compile(
    r"\b(?:according to|based on|sources?:) (?:(?:an?|the|my) )?(?:(?:quick|reverse|image|web|online"
    r"|internet|visual|google) ){0,3}(?:search(?= results|[,.):]| of)|(?<=google )lens)"
    r"|\bsearch results (?:show|indicate)"
    r"|\bI (?:searched (?:the web|the internet|online)|looked (?:it|this) up)",
    re.I,
)
_LINK = re.compile(rf"!?\[([^\[\]\n]{{0,300}})\](?=\((?:https?:|www\.|[/#])){_ADDRESS}")
_ATTRIBUTES = r"""(?: +[\w:-]{1,40}=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>"']++)){0,20} ?/?>"""
_BLOCK_TAG = re.compile(
    rf"</?(?:p|div|br|hr|h[1-6]|[uo]l|li|tr|table|blockquote|pre|html|body|details){_ATTRIBUTES}",
    re.I,
)
_INLINE_TAG = re.compile(
    rf"</?(?:a|b|i|u|em|strong|span|cite|code|mark|font|q|small|center|img|summary|ruby){_ATTRIBUTES}",
    re.I,
)
_READING_AID = re.compile(r"<r[tp]>[^<>]{0,40}</r[tp]>")
_ENTITY = re.compile(r"&(?:\w{2,10}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_COMMAND = (
    r"\\(?:boxed|fbox|mbox|emph|underline|operatorname|text(?:bf|it|rm|tt|sf|sc)?"
    r"|math(?:bf|it|rm|tt|sf))\s?\{"
)
_LATEX = re.compile(rf"(?P<command>{_COMMAND})|\\(?P<escaped>[&%$#_])|\\[ ,;!()\[\]]|[{{}}$~]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")


def printable(text: str) -> str:
    """A server's JSON can hold half of a surrogate pair, which no file or table can."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cites_sources(text: str) -> bool:
    """Whether a reply has a web address or a search tool's mark of a source, or says that it searched."""
    return bool(_CITATION.search(text) or _SEARCH.search(text) or re.search("https?://", text))


def cleaned(text: str) -> str:
    """A reply without reasoning, special tokens, citations, links' targets, LaTeX or HTML.

    It serves titles, transcripts and captions alike. Reasoning that never ends takes the rest of the
    reply with it, and half a surrogate pair becomes U+FFFD. A bare web address stays, since one that
    is written in a frame can give its title away.
    """
    text = _UNPRINTABLE.sub("", printable(text).replace("\r\n", "\n"))
    text = _TOKEN.sub("\n", _without_reasoning(text))
    text = _LINK.sub(r"\1", _CITATION.sub("", text))
    text = _READING_AID.sub("", text)
    text = _INLINE_TAG.sub("", _BLOCK_TAG.sub("\n", text.replace("<li>", "\n- ")))
    # What is struck out must not read as said, and a raised digit may be a sequel's.
    text = re.sub(r"</?(?:su[pb]|t[dh])>", " ", re.sub("</?(?:del|strike)>", "~~", text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return _without_latex(text).strip()


def _without_reasoning(text: str) -> str:
    for opening, closing in _REASONING_BLOCKS:
        first, *blocks = opening.split(text)
        text = "\n".join([first, *(block.partition(closing)[2] for block in blocks)])
    said: list[str] = []
    start: int | None = 0  # Of what is being said. None within reasoning.
    for mark in _REASONING_MARK.finditer(text):
        if start is not None and mark["close"]:
            said.clear()  # The chat template opened the reasoning, so the reply has only its end.
        elif start is not None:
            said.append(text[start : mark.start()])
        start = mark.end() if mark["close"] else None
    return "\n".join(said if start is None else [*said, text[start:]])


def _without_latex(text: str) -> str:
    if not re.search(rf"{_COMMAND}|\\\(", text):
        return text
    ours: list[bool] = []  # For each open brace, whether a command opened it.

    def plain(token: re.Match[str]) -> str:
        if token["command"] or token[0] == "{":
            ours.append(bool(token["command"]))
            return "" if ours[-1] else "{"
        if token[0] == "}":
            return "" if ours and ours.pop() else "}"
        return token["escaped"] or " " * (token[0] in ("~", "\\ ", "\\,", "\\;"))

    return _LATEX.sub(plain, text)
