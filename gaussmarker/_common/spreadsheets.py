"""Text in a CSV file that a spreadsheet shows, and never runs as a formula."""

import re

# Text that looks guarded already gets one more apostrophe, so that removing one is always right.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠\s]")


def guarded(text: str) -> str:
    """The text, behind an apostrophe if it starts as a formula does, or with white space."""
    if _FORMULA.match(text):
        return f"'{text}"
    return text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    if _FORMULA.match(cell):
        return cell.removeprefix("'")
    return cell
