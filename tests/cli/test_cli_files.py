"""How commands replace a file."""

import stat

import pytest

from ironic_lite.cli import files


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "keys"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        files.replace_text(path, "half \ud800", mode_if_new=0o600)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_keeps_its_mode_and_the_link_that_names_it(tmp_path):
    path, link = tmp_path / "users", tmp_path / "link"
    link.symlink_to(path)
    files.replace_text(link, "one", mode_if_new=0o640)
    assert mode_of(path) == 0o640
    files.replace_text(link, "two", mode_if_new=0o644)
    assert (path.read_text(), mode_of(path), link.is_symlink()) == ("two", 0o640, True)
