"""How each method is called and explained, wherever methods are compared."""

from collections.abc import Iterable, Mapping

from disco.verdicts import Method

NAMES = {
    "naming": "Free-form naming",
    "gain": "Likelihood gain",
    "choice": "Multiple choice",
    "max_renyi_image": "MaxRényi-{}, image",
    "max_renyi_description": "MaxRényi-{}, description",
    "min_k": "Min-K {}",
    "captions": "Captions",
    "guesses": "Blind guesses",
    "statistics": "Frame statistics",
}
BASELINES = "naming", "captions", "guesses"  # Every audit has these.


def label(method: Method) -> str:
    return NAMES[method.method].format(method.setting)


def side_by_side(columns: Mapping[str, Iterable[Method]]) -> dict[str, dict[str, Method]]:
    """By each method's label, in the order of `NAMES`, and then by column."""
    cells = [(each, column) for column, methods in columns.items() for each in methods]
    rows: dict[str, dict[str, Method]] = {}
    for method, column in sorted(cells, key=lambda cell: list(NAMES).index(cell[0].method)):
        rows.setdefault(label(method), {})[column] = method
    return rows
