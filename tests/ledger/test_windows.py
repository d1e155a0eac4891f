"""Windows' paths and errors, as far as they can be tried on any system."""

import errno
import os
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from gaussmarker._common import files
from gaussmarker.ledger.databases import is_url, sqlite_uri


@pytest.mark.parametrize(
    "path", [r"C:\me@acme.com\l.db", "C:/me@acme.com/l.db", r"\\server\share\l.db"]
)
def test_a_windows_path_is_no_url(path):
    assert not is_url(path)
    assert is_url("postgresql:/me:secret@host/db")


def test_a_share_gets_a_uri_with_no_host():
    assert sqlite_uri(PureWindowsPath(r"\\server\share\l.db")) == "file:////server/share/l.db"
    assert sqlite_uri(PureWindowsPath(r"C:\a b\l.db")) == "file:///C:/a%20b/l.db"
    assert sqlite_uri(PurePosixPath("/a/l.db")) == "file:///a/l.db"


def test_a_file_is_saved_and_never_replaced_where_a_link_is_invalid(tmp_path, monkeypatch):
    def link(*_):
        raise OSError(errno.EINVAL, "Incorrect function")

    monkeypatch.setattr(os, "link", link)
    files.create(tmp_path / "a", b"first")
    with pytest.raises(FileExistsError):
        files.create(tmp_path / "a", b"second")
    assert (tmp_path / "a").read_bytes() == b"first"
