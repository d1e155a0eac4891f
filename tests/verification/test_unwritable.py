"""Folders that are read-only and disks that are full, as the system itself refuses them."""

import os
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from gaussmarker._common import files, jsonl
from gaussmarker.cli import main
from gaussmarker.generation.files import generate_files
from gaussmarker.verification.scanning.scanner import Scanner
from tests.linear import KEY, marked

NOBODY = 65534


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it acts as another user meanwhile."""
    user = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@contextmanager
def full(_, room=0):
    """As on a full disk, a file can be created, and a write past `room` bytes fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, any user can reach it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        KEY.save(Path(name, "a.key"))
        marked()[0].save(Path(name, "a.png"))
        yield Path(name)


@pytest.fixture
def verify(command, folder):
    return lambda *more: command(main, "verify", "--key", folder / "a.key", folder / "a.png", *more)


@pytest.mark.parametrize(
    ("fault", "cause"), [(read_only, "Permission denied"), (full, "too large")]
)
@pytest.mark.parametrize(
    ("option", "name"), [("--report", "r.html"), ("--report", "new/r.html"), ("--out", "r.jsonl")]
)
def test_a_scan_fails_before_it_starts_and_names_the_users_file(
    verify, folder, monkeypatch, fault, cause, option, name
):
    import gaussmarker.reports.evidence  # noqa: F401  Another user may not be able to read it.

    monkeypatch.delattr(Scanner, "__init__")
    with fault(folder):
        said = verify(option, folder / name).refusal()
    assert f"Cannot use {folder / name}: " in said
    assert cause in said
    assert sorted(path.name for path in folder.rglob("*") if path.is_file()) == ["a.key", "a.png"]


def test_a_folder_in_the_reports_place_is_refused_first(verify, folder):
    (report := folder / "r.html").mkdir()
    assert f"{report}: Is a directory" in verify("--report", report).refusal()


def test_a_disk_that_fills_during_a_scan_is_named_and_the_scan_resumes(verify, folder, monkeypatch):
    out = folder / "r.jsonl"
    verify("--out", out)
    (second := folder / "b.png").write_bytes((folder / "a.png").read_bytes())
    with monkeypatch.context() as patch, full(folder, out.stat().st_size + 9):
        patch.setattr(files, "PROBE_BYTES", 1)
        stopped = verify(second, "--out", out)
    assert stopped.code == 2
    assert f"Cannot use {out}: " in stopped.err
    assert verify(second, "--out", out).code == 0
    assert len(out.read_text().splitlines()) == 3


def test_an_error_of_something_else_is_not_blamed_on_the_log(tmp_path):
    with pytest.raises(BrokenPipeError) as raised, jsonl.opened(tmp_path / "log", "ab"):
        raise BrokenPipeError
    assert raised.value.filename is None


@pytest.mark.parametrize("fault", [read_only, full])
def test_no_image_is_generated_for_a_folder_that_cannot_take_it(marker, folder, monkeypatch, fault):
    monkeypatch.delattr(type(marker), "generate")
    with fault(folder), pytest.raises(OSError) as raised:  # noqa: PT011
        next(generate_files(marker, folder, 1))
    assert raised.value.filename == str(folder)
