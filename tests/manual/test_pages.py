import re
from importlib import import_module
from inspect import getsource, signature
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
README = CHECKOUT / "README.md"
PAGES = [README, *sorted(CHECKOUT.glob("docs/*.md"))]


def links(page):
    for target in re.findall(r"\]\(([^):]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def public_names():
    rows = re.findall(r"^\| `([\w.]+)` \|(.*?)\|", (CHECKOUT / "docs/python.md").read_text(), re.M)
    return {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_path_into_the_source_exists():
    text = "\n".join(page.read_text() for page in PAGES)
    paths = re.findall(r"[` ]((?:apps|disco|gaussmarker|tests)/[\w./]*)[` ]", text)
    assert paths
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {README, *(file for file, _ in links(README))} == set()


@pytest.mark.parametrize("package", ["gaussmarker", "disco"])
def test_a_package_exports_the_names_that_are_called_public_and_no_others(package):
    listed = {name for module, name in public_names() if module == package}
    assert listed == set(import_module(package).__all__)


def test_every_public_name_exists():
    assert [each for each in public_names() if not hasattr(import_module(each[0]), each[1])] == []


def test_every_member_that_is_recommended_exists():
    page = (CHECKOUT / "docs/python.md").read_text()
    rows = re.findall(r"^\| `([\w.]+)` \| `([A-Z]\w+)` \|(.*)", page, re.M)
    assert rows
    for module, name, advice in rows:
        kind = getattr(import_module(module), name)
        attributes = re.findall(r"self\.(\w+)", getsource(kind))
        members = {*dir(kind), *signature(kind).parameters, *attributes}
        assert set(re.findall(r"`([a-z]\w*)`", advice)) - members == set(), name


def test_the_examples_import_only_public_names():
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"^from ((?:gaussmarker|disco)[\w.]*) import (.*)", text, re.M)
    used = {(module, name) for module, names in lines for name in names.split(", ")}
    assert used - public_names() == set()
