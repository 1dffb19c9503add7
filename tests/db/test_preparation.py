"""`db.prepare_outside`, on a database of the test's own."""

import pytest
import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.db import engine


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    sqlite = engine._sqlite_engine(sa.make_url(f"sqlite:///{tmp_path}/db"))
    monkeypatch.setattr(engine, "engine", lambda: sqlite)
    db.execute(sa.text("CREATE TABLE runs (number INTEGER)"))
    yield
    sqlite.dispose()


def prepared_inside(*, is_ever_enough):
    """For each preparation, whether a transaction was open."""
    inside = []

    def work():
        db.execute(sa.text("INSERT INTO runs VALUES (1)"))
        if not (inside and is_ever_enough):
            db.prepare_outside(lambda: inside.append(engine.in_transaction()))

    db.transaction(work)
    assert db.query(sa.text("SELECT number FROM runs")) == [(1,)]
    return inside


def test_the_work_is_done_between_two_runs():
    assert prepared_inside(is_ever_enough=True) == [False]


def test_a_transaction_whose_preparations_are_always_out_of_date_still_ends():
    *earlier, last = prepared_inside(is_ever_enough=False)
    assert (set(earlier), last) == ({False}, True)
