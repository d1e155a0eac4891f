"""Each command that the manual gives for a figure exists, and every benchmark serves one."""

import ast
import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]


def module_name(file):
    dotted = ".".join(file.relative_to(CHECKOUT).with_suffix("").parts)
    return dotted.removesuffix(".__init__").removesuffix(".__main__")


# A package's `__main__` sorts after its `__init__`, and so is the file that is kept.
MODULES = {module_name(file): file for file in sorted(CHECKOUT.glob("benchmarks/**/*.py"))}


def commands():
    """A name such as `.rivals` is in the package of the command before it."""
    manual, package = "\n".join(page.read_text() for page in PAGES), None
    for whole, short in re.findall(r"python -m (benchmarks[\w.]*\w)|`(\.\w+)[` ]", manual):
        if whole:
            package = whole.rpartition(".")[0]
            yield whole
        elif f"{package}{short}" in MODULES:
            yield f"{package}{short}"


def used_by(module):
    """The benchmark modules that it imports, or runs by their name."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
        elif isinstance(node, ast.Constant):
            names.add(node.value)
    return MODULES.keys() & names


def test_every_command_in_the_manual_is_a_benchmark_that_can_be_run():
    runnable = {name for name, file in MODULES.items() if '"__main__"' in file.read_text()}
    assert set(commands()) - runnable == set()


def test_every_benchmark_serves_a_command_in_the_manual():
    served, waiting = set(), set(commands()) & MODULES.keys()
    while waiting:
        served |= waiting
        waiting = set().union(*map(used_by, waiting)) - served
    assert MODULES.keys() - served == set()
