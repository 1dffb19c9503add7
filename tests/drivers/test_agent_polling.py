"""The gaps between two questions to an agent about its running command."""

import pytest

from ironic_lite.drivers.agent import polling


@pytest.fixture
def now(monkeypatch):
    """The time, which a test moves by changing the list's one item."""
    moment = [1000.0]
    monkeypatch.setattr(polling, "time", type("Clock", (), {"time": staticmethod(lambda: moment[0])}))
    return moment


@pytest.mark.parametrize(("running_for", "gap"), [(0, 0.1), (5, 0.1), (100, 1), (10_000, 5)])
def test_a_lone_node_is_asked_less_often_as_its_command_goes_on(now, running_for, gap):
    assert polling.PollBudget().plan("node", now[0] - running_for) - now[0] == pytest.approx(gap)


def test_a_thousand_nodes_share_the_budget(now):
    budget, began = polling.PollBudget(), now[0]
    due = {str(number): budget.plan(str(number), began) for number in range(1000)}
    polls = 0
    while now[0] < began + 60:
        node = min(due, key=due.get)
        now[0] = due[node]
        due[node] = budget.plan(node, began)
        polls += 1
    assert 35 <= polls / 60 <= 45


def test_nodes_that_are_done_or_gone_take_no_share(now):
    budget = polling.PollBudget()
    for number in range(400):
        budget.plan(str(number), now[0])
    for number in range(200, 400):
        budget.cancel(str(number))
    assert budget.plan("next", now[0]) - now[0] == pytest.approx(201 / 40)
    now[0] += 6
    assert budget.plan("last", now[0]) - now[0] == pytest.approx(0.1)
