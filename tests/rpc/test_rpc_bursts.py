"""When the answers to other requests stand in for a ping."""

from types import SimpleNamespace

import pytest

from ironic_lite.rpc import client


@pytest.mark.parametrize(
    ("count", "gap", "silence", "is_burst"),
    [(0, 0, 0, False), (15, 0.01, 0, False), (16, 0.01, 0, True), (100, 0.01, 0.1, False), (100, 0.1, 0, False)],
)
def test_only_many_fresh_answers_are_a_burst(monkeypatch, count, gap, silence, is_burst):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    answers = client._Answers()
    for _ in range(count):
        now.seconds += gap
        answers.note()
    now.seconds += silence
    assert answers.are_in_burst is is_burst
