"""The library's messages, for a reader who has the page and no command line."""

import logging
import re

from gaussmarker.errors import UserError, unusable_file

_ON_THE_PAGE = {
    "with `disco-audit rule`": "below",
    "Run the audit again to": "Resume the audit to",
    "ask a new round with --again": "ask again below",
    "Raise --max-tokens, which asks again only what was cut off": (
        "Use these works again with a higher “Longest answer”"
    ),
    "raise --max-tokens,": "use these works again with a higher “Longest answer”,",
    "--max-tokens": "“Longest answer”",
    "--reasoning-effort": "reasoning_effort in the models file",
    "use --max-queries instead": "leave the limit empty",
    "use --max-queries": "leave the limit empty",
    "Give its release_date": "Give its release date",
}
_OPTION = re.compile(r" --(concurrency|device|dtype)\b")


def for_the_page(message: str) -> str:
    """Advice names the page's own fields, or else says whose option it means."""
    for typed, shown in _ON_THE_PAGE.items():
        message = message.replace(typed, shown)
    return message + " That is an option of `disco-audit run`." * bool(_OPTION.search(message))


def cause_of(error: Exception) -> str:
    """An error that nobody foresaw is named too, and its traceback goes to the server's log."""
    if isinstance(error, UserError | OSError):
        return for_the_page(str(unusable_file(error) if isinstance(error, OSError) else error))
    logging.getLogger(__name__).error("An audit met an unexpected error.", exc_info=error)
    return f"The app met an unexpected {type(error).__name__}; the server's log has the details."
