"""What a visitor does on the page."""

from pathlib import Path


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def drop(page, zone, *paths):
    page.locator(f"#{zone} input[type=file]").set_input_files(paths)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("link", name=label).click()
    return Path(started.value.path()).read_bytes()
