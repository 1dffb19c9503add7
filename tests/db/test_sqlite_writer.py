"""Transactions that share a commit on SQLite."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from ironic_lite.db import sqlite_writer
from ironic_lite.db.faults import Undone
from tests.service import eventually


class Database:
    def __init__(self, path):
        self.path = path
        self.engine = sa.create_engine(f"sqlite:///{path}", connect_args={"isolation_level": None})
        self.writer = sqlite_writer.Writer(self.engine)
        with self.writer.transaction() as connection:
            connection.exec_driver_sql("CREATE TABLE names (name TEXT UNIQUE)")

    def committed(self):
        with closing(sqlite3.connect(self.path)) as reader:
            return {name for (name,) in reader.execute("SELECT name FROM names")}

    def in_one_batch(self, *works):
        """For each work, its error, or else what was committed when its transaction returned."""
        entered = [threading.Event() for _ in works]

        def run(place):
            if place:
                entered[place - 1].wait()
            try:
                with self.writer.transaction() as connection:
                    entered[place].set()
                    eventually(lambda: place == len(works) - 1 or self.writer._queued)
                    works[place](connection)
            except Exception as error:
                return error
            return self.committed()

        with ThreadPoolExecutor(len(works)) as pool:
            return list(pool.map(run, range(len(works))))


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "_LONGEST_BATCH", 600)
    made = Database(tmp_path / "test.db")
    yield made
    made.engine.dispose()


def insert(name, then_raise=None):
    def work(connection):
        connection.exec_driver_sql("INSERT INTO names VALUES (?)", (name,))
        if then_raise:
            raise then_raise

    return work


def fill_the_disk(connection):
    connection.exec_driver_sql("PRAGMA max_page_count = 10")
    connection.exec_driver_sql("INSERT INTO names VALUES (?)", ("x" * 100_000,))


def test_queued_transactions_share_a_commit_and_return_only_after_it(database):
    seen = []
    outcomes = database.in_one_batch(insert("a"), insert("b"), lambda _: seen.append(database.committed()))
    assert seen == [set()]
    assert outcomes == [{"a", "b"}] * 3


@pytest.mark.parametrize("place", range(3))
def test_a_failure_undoes_only_its_own_transaction(database, place):
    error, names = ValueError(), ["a", "b", "c"]
    outcomes = database.in_one_batch(*(insert(name, error if name == names[place] else None) for name in names))
    del names[place]
    assert outcomes.pop(place) is error
    assert outcomes == [set(names)] * 2


def test_a_transaction_sees_the_earlier_ones_of_its_batch(database):
    first, second = database.in_one_batch(insert("a"), insert("a"))
    assert first == {"a"}
    assert isinstance(second, sa.exc.IntegrityError)


def test_a_full_disk_undoes_the_batch_with_its_refusals(database):
    written, refused, too_large, later = database.in_one_batch(insert("a"), insert("a"), fill_the_disk, insert("b"))
    assert isinstance(written, Undone)
    assert isinstance(refused, Undone)
    assert too_large.orig.sqlite_errorcode == sqlite3.SQLITE_FULL
    assert later == {"b"}


def test_nothing_is_acknowledged_when_a_transaction_hides_that_the_batch_was_undone(database):
    def hide_the_fault(connection):
        with pytest.raises(sa.exc.OperationalError):
            fill_the_disk(connection)

    first, second, later = database.in_one_batch(insert("a"), hide_the_fault, insert("b"))
    assert isinstance(first, Undone)
    assert isinstance(second, sa.exc.OperationalError)
    assert later == {"b"}


def test_an_old_batch_takes_no_further_transaction(database, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "_LONGEST_BATCH", -1)
    seen = []
    database.in_one_batch(insert("a"), lambda _: seen.append(database.committed()))
    assert seen == [{"a"}]
