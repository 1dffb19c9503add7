"""Webhooks, with real receivers."""

import base64
import sqlite3
from contextlib import ExitStack, closing

import pytest
import standardwebhooks

from tests.api.support import op, unique
from tests.receiver import Receiver
from tests.registry import _make_certificate
from tests.service import Service, eventually, free_port

CREATED = "baremetal.node.create.end"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("webhooks"), webhooks={"max_backoff": 1}) as service:
        yield service
    assert "Traceback" not in service.log


@pytest.fixture
def api(running):
    yield running.api
    for webhook in running.api.get("/webhooks")["webhooks"]:
        running.api.delete(f"/webhooks/{webhook['uuid']}")


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Receiver(**options))


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()


def create(api, count=1, **fields):
    names = [unique() for _ in range(count)]
    for name in names:
        api.create_node(name=name, **fields)
    return names


def test_chosen_events_arrive_signed_and_in_order_from_the_creation_on(api, receiver):
    create(api)
    path = receiver.subscribe(api, "baremetal.node.create.*")
    api.post("/chassis", {})
    names = create(api, 10, description="机架 🖥")
    eventually(lambda: len(receiver.events()) == 20)
    assert receiver.names() == [name for name in names for _ in range(2)]
    events = receiver.events()
    assert [event["type"] for event in events[:2]] == ["baremetal.node.create.start", CREATED]
    in_feed = api.get("/notifications", after=events[0]["sequence"] - 1)["notifications"]
    assert events == [event | {"type": event["event_type"]} for event in in_feed]
    assert receiver.deliveries[0].headers["webhook-id"] == events[0]["message_id"]
    eventually(lambda: api.get(path)["lag"] == 0)
    assert api.get(path)["last_success_at"] and api.get(path)["last_error"] is None


def test_a_secret_that_the_service_makes_is_shown_once(api, receiver):
    created = api.post("/webhooks", {"url": receiver.url})
    receiver.secret = created["secret"]
    assert created["events"] == ["*"]
    receiver.awaits(*create(api))
    path = f"/webhooks/{created['uuid']}"
    later = [api.get(path), api.get("/webhooks", detail=True), api.get("/webhooks", fields="secret")]
    assert receiver.secret not in str([*later, api.patch(path, events=[CREATED])])
    assert api.post("/webhooks", {"url": receiver.url, "secret": receiver.secret})["secret"] == "******"
    api.refused(400, "GET", "/webhooks?sort_key=secret&limit=1")
    api.refused(400, "PATCH", path, [op("remove", "/secret")])


@pytest.mark.parametrize(("given", "for_library"), [("a-plain-long-text", b"a-plain-long-text"), ("A" * 43,) * 2])
def test_a_secret_need_not_have_the_prefix(api, receiver, given, for_library):
    receiver.subscribe(api, CREATED, secret=given)
    receiver.secret = for_library
    receiver.awaits(*create(api))


def test_a_failing_receiver_loses_nothing_and_delays_no_other(api, new_receiver):
    failing, silent, healthy = new_receiver(), new_receiver(), new_receiver()
    failing.status = 500
    silent.answering.clear()
    path = failing.subscribe(api, CREATED)
    gone = failing.subscribe(api, CREATED, url=f"http://127.0.0.1:{free_port()}/a-token")
    silent.subscribe(api, CREATED)
    healthy.subscribe(api, CREATED)
    names = create(api, 5)
    assert healthy.awaits(names[-1]) == names

    eventually(lambda: api.get(path)["failures"] >= 3 and api.get(gone)["failures"])
    assert api.get(path)["lag"] == 5 and "500" in api.get(path)["last_error"]
    assert "a-token" not in api.get(gone)["last_error"]
    eventually(lambda: api.get(path)["lag_seconds"] >= 1)
    assert len({each.headers["webhook-id"] for each in failing.deliveries}) == 1

    failing.status = 200
    silent.answering.set()
    assert failing.awaits(names[-1]) == silent.awaits(names[-1]) == names
    eventually(lambda: (api.get(path)["lag"], api.get(path)["failures"]) == (0, 0))


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed_and_an_edit_goes_on_from_the_same_event(api, new_receiver, status):
    moved, target = new_receiver(), new_receiver()
    moved.status, moved.location = status, target.url
    path = moved.subscribe(api, CREATED)
    names = create(api, 2)
    eventually(lambda: api.get(path)["failures"] >= 2)
    assert str(status) in api.get(path)["last_error"] and target.deliveries == []
    api.patch(path, url=target.url, secret=target.secret)
    assert target.awaits(names[-1]) == names
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(moved.secret).verify(target.deliveries[0].body, target.deliveries[0].headers)


def test_where_sees_a_node_as_its_event_had_it(api, receiver):
    rack, chosen, last = unique(), unique(), unique()
    receiver.status = 503
    receiver.subscribe(api, "*.create.end", "*.delete.end", where=f"extra.rack={rack}")
    node = api.create_node(name=chosen, extra={"rack": rack})
    api.delete(node.path)
    api.post("/chassis", {"extra": {"rack": rack}})
    api.create_node(name=unique()).patch(extra={"rack": rack})
    staying = api.create_node(name=last, extra={"rack": rack})
    api.post("/ports", {"node_uuid": staying.uuid, "address": "52:54:00:77:00:01", "name": "port-in-rack"})
    receiver.status = 204
    assert receiver.awaits("port-in-rack") == [chosen, chosen, last, "port-in-rack"]


def test_a_deleted_webhook_gets_no_more_and_leaves_nothing(running, api, new_receiver):
    deleted, witness = new_receiver(), new_receiver()
    path = deleted.subscribe(api, CREATED)
    witness.subscribe(api, CREATED)
    before = deleted.awaits(*create(api))
    api.delete(path)
    witness.awaits(*create(api))
    assert deleted.names() == before
    api.refused(404, "GET", path)
    with closing(sqlite3.connect(running.state_path / "ironic-lite.db")) as database:
        names = "SELECT name FROM outbox_consumers UNION SELECT name FROM job_leases"
        eventually(lambda: path.rpartition("/")[2] not in str(database.execute(names).fetchall()))


def test_a_login_in_the_url_is_sent_and_never_shown(running, api, receiver):
    path = receiver.subscribe(api, CREATED, url=receiver.url.replace("://", "://me:0pensesame@"))
    receiver.awaits(*create(api))
    assert receiver.deliveries[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:0pensesame').decode()}"
    shown = api.get(path)["url"]
    assert "0pensesame" not in shown + running.log
    api.refused(400, "PATCH", path, [op("replace", "/url", shown)])


@pytest.mark.parametrize(
    "wrong",
    [
        *({"url": url} for url in (None, "ftp://127.0.0.1/", "http://", "http://127.0.0.1:99999", "http://a..b/")),
        *({"url": url} for url in ("http://127.0.0.1/\r\nX: y", "http://[::1/")),
        *({"events": events} for events in ([], "baremetal.*", ["a%"], ["*"] * 21)),
        *({"secret": secret} for secret in ("", "short", "whsec_", "whsec_not-base64-at-all!")),
        *({"where": where} for where in ("", "no_such_field=1")),
        {"lag": 0},
    ],
    ids=str,
)
def test_bad_input_is_refused(api, receiver, wrong):
    api.refused(400, "POST", "/webhooks", {"url": receiver.url} | wrong)
    assert api.get("/webhooks")["webhooks"] == []


def test_the_number_of_webhooks_has_a_limit(api, receiver):
    for _ in range(50):
        receiver.subscribe(api, "baremetal.nothing")
    api.refused(409, "POST", "/webhooks", {"url": receiver.url})


def test_events_outlast_a_crash_and_retention_up_to_the_backlog_limit(tmp_path, api, new_receiver):
    tls = (tmp_path / "certificate", tmp_path / "key")
    _make_certificate(*tls)
    recent, old = new_receiver(tls=tls), new_receiver()
    untrusted = recent.subscribe(api, CREATED)
    create(api)
    assert "TLS" in eventually(lambda: api.get(untrusted)["last_error"])
    assert recent.deliveries == []

    recent.status = old.status = 503
    limits = {"max_count": 2, "max_backlog": 10}
    with Service(tmp_path, notifications=limits, webhooks={"max_backoff": 1, "ca_file": tls[0]}) as service:
        old_path = old.subscribe(service.api, CREATED)
        earlier = create(service.api, 4)
        recent_path = recent.subscribe(service.api, CREATED)
        later = create(service.api, 4)
        service.kill()
        # Retention runs at the start. Each create is two events, so the backlog holds five of them.
        service.start()
        eventually(lambda: service.api.get(old_path)["dropped"] == 3)
        eventually(lambda: len(service.api.get("/notifications")["notifications"]) == 10)
        recent.status = old.status = 204
        assert recent.awaits(later[-1]) == later
        assert service.api.get(recent_path)["dropped"] == 0
        assert old.awaits(later[-1])[-5:] == [earlier[-1], *later]
