import uuid

import pytest

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.agent import log_files

MIB = 2**20


@pytest.fixture
def directory(tmp_path):
    CONF.set_override("deploy_logs_local_path", str(tmp_path), "agent")
    CONF.set_override("deploy_logs_max_size_mib", 1, "agent")
    yield tmp_path
    CONF.clear_override("deploy_logs_local_path", "agent")
    CONF.clear_override("deploy_logs_max_size_mib", "agent")


def old_file(directory, minute, size=1, node=None):
    path = directory / f"{node or uuid.uuid4()}_2020-01-01-00{minute:02}00.tar.gz"
    path.write_bytes(bytes(size))
    return path


def test_the_oldest_logs_make_room_and_other_files_stay(directory):
    (notes := directory / "notes.tar.gz").write_bytes(bytes(2 * MIB))
    old = [old_file(directory, minute, MIB // 4) for minute in range(4)]
    new = log_files.store(str(uuid.uuid4()), b"x" * (MIB // 2))
    assert set(directory.iterdir()) == {notes, new, *old[2:]}
    assert (new.read_bytes(), new.stat().st_mode & 0o777) == (b"x" * (MIB // 2), 0o600)


def test_one_node_does_not_push_out_the_others(directory):
    node, other = str(uuid.uuid4()), old_file(directory, 0)
    own = [old_file(directory, minute + 1, node=node) for minute in range(log_files.MOST_FILES_OF_NODE)]
    new = log_files.store(node, b"x")
    assert set(directory.iterdir()) == {other, new, *own[1:]}


def test_the_number_of_files_is_limited(directory, monkeypatch):
    monkeypatch.setattr(log_files, "MOST_FILES", 3)
    old = [old_file(directory, minute, 0) for minute in range(4)]
    assert {log_files.store(str(uuid.uuid4()), b""), *old[2:]} == set(directory.iterdir())


def test_logs_that_could_never_fit_remove_nothing(directory):
    old = old_file(directory, 0)
    with pytest.raises(errors.TooLarge):
        log_files.store(str(uuid.uuid4()), bytes(MIB + 1))
    assert list(directory.iterdir()) == [old]
