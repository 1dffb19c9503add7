"""The fleet's list, rollouts and baselines. The service is shared, so each test selects nodes of its own."""

import csv
import re
import threading
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser import add_step, begin, button, check_accessibility, confirm, names, press, region, visit
from tests.service import eventually
from tests.steps import step

LONG = "compute-frankfurt-dc2-rack14-u{:02}"


def search(page, text):
    page.get_by_role("searchbox").fill(text)


def tiles(page):
    counts = (text.rsplit(" ", 1) for text in page.locator(".tile").all_text_contents())
    return {title: int(size) for title, size in counts if size != "0"}


def overflows(locator):
    return locator.evaluate("(element) => element.scrollWidth > element.clientWidth")


def test_conditions_and_search_say_what_is_true(page, site):
    def create(name, **fields):
        return site.api.create_node(name=f"true-{name}", **fields)

    create("office", description="in the office").make_active()
    create("rescued").make_active().go("rescue", "rescue", rescue_password="let-me-in")
    resting = create("resting", description="a spare").make_available()
    site.api.put(f"{resting.path}/maintenance", {})
    unverified = create("unverified", driver="ipmi")
    unverified.go("manage", "enroll")
    failed = create("failed").make_active()
    failed.go("service", "service hold", service_steps=[step("hold")])
    failed.go("abort", "service failed")
    site.api.put(f"{failed.path}/maintenance", {"reason": "a loose cable"})
    assert failed.power("power off")["last_error"] is None

    visit(page, site.service, "nodes/?where=name=true-*")
    expect(names(page)).to_have_count(5)
    assert tiles(page) == {"Failed": 2, "Rescued": 1, "In maintenance": 2, "Active": 1}
    notes = page.locator(".rows .row > :nth-child(6)")
    for text, found, note in (
        ("aborted on request", ["true-failed"], [re.compile("^maintenancea loose cableerrorServicing")]),
        ("Maintenance resting", ["true-resting"], ["maintenance"]),
        ("ipmi_address", ["true-unverified"], [unverified["last_error"]]),
    ):
        search(page, text)
        expect(names(page)).to_have_text(found)
        expect(notes).to_have_text(note)
    search(page, "power off")
    expect(names(page)).to_have_text(["true-failed", "true-resting"])
    search(page, "")
    check_accessibility(page)


def test_the_list_keeps_its_place_and_its_rows_stay_under_the_pointer(page, site):
    nodes = [site.api.create_node(name=LONG.format(number)) for number in range(1, 61)]
    visit(page, site.service, "?where=name=compute-frankfurt-*")
    expect(names(page).first).to_have_text(LONG.format(1))
    assert not overflows(names(page).first.locator("..")) and names(page).count() < 45

    names(page).nth(1).hover()
    nodes[5].make_available()
    site.api.delete(nodes[0].path)
    expect(page.locator(".row.gone")).to_contain_text(LONG.format(1))
    expect(page.locator(".rows .row").nth(5)).to_contain_text(f"{LONG.format(6)}available")
    expect(names(page).nth(1)).to_have_text(LONG.format(2))
    # By keyboard: once the pointer has left the list, it sorts itself.
    button(page, "Sort again").press("Enter")
    expect(names(page).first).to_have_text(LONG.format(6))

    page.keyboard.press("/")
    page.keyboard.type("U")
    for key in ("ArrowDown", "End", "ArrowUp", " ", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text(LONG.format(59))
    page.go_back()
    link = page.get_by_role("link", name=LONG.format(59))
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_have_value("U")
    expect(page.get_by_label(f"Select {LONG.format(59)}")).to_be_checked()


def test_the_first_page_is_shown_at_once_and_is_not_taken_for_the_whole_list(page, site):
    nodes = [site.api.create_node(name=f"paged-{number}") for number in range(4)]
    # It belongs at the top, and comes with the second page.
    nodes[3].make_available()
    held, flowing = [], threading.Event()
    page.route(
        re.compile(r"/fleet/overview\?where=[^&]*$"), lambda route: route.continue_(url=f"{route.request.url}&limit=2")
    )
    # On a slow machine the page may give up a held request, and ask again.
    page.route(
        re.compile(r"/fleet/overview.*marker="),
        lambda route: route.continue_() if flowing.is_set() else held.append(route),
    )
    page.goto(f"{site.service.url}/ui/#/?where=name=paged-*")
    expect(names(page)).to_have_text(["paged-0", "paged-1"])
    expect(page.locator(".title").get_by_role("status")).to_have_text("2 nodes so far")
    expect(page.locator(".tile.available strong")).to_have_text("0+")
    expect(page.locator("#link")).not_to_have_text("Live")
    for on_all in (page.get_by_label("Select all"), button(page, "Roll out"), button(page, "Export CSV")):
        expect(on_all).to_be_disabled()
    search(page, "paged-3")
    expect(names(page)).to_have_count(0)
    expect(page.locator(".tools")).to_contain_text("not complete")
    search(page, "")

    for number in range(2):
        page.get_by_label(f"Select paged-{number}").check()
    expect(begin(page, "Roll out").get_by_label("Nodes", exact=True)).to_have_value("name in (paged-0,paged-1)")
    press(page, "Cancel")
    names(page).first.hover()
    place = names(page).first.bounding_box()
    flowing.set()
    for route in held:
        route.continue_()
    expect(page.get_by_label("Select all")).to_be_enabled()
    expect(names(page)).to_have_text(["paged-0", "paged-1", "paged-3", "paged-2"])
    assert names(page).first.bounding_box() == place
    assert tiles(page) == {"Available": 1, "Not yet provided": 3}


def test_on_a_phone_results_and_the_focused_row_are_in_sight(phone, site):
    for number in range(1, 21):
        node = site.api.create_node(name=f"phone-{LONG.format(number)}")
    visit(phone, site.service, "nodes/")
    search(phone, "phone-compute")
    expect(names(phone).nth(2)).to_be_in_viewport(ratio=1)
    for key in ("ArrowDown", "End"):
        phone.keyboard.press(key)
    expect(names(phone).last).to_be_focused()
    expect(names(phone).last).to_be_in_viewport(ratio=1)
    assert not overflows(phone.locator("main")) and not overflows(phone.locator(".scroller"))
    check_accessibility(phone)
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("heading", level=1)).to_have_text(node["name"])
    assert not overflows(phone.locator("main"))


def test_selectors_are_completed_counted_shared_and_exported(page, site):
    formula, facts = '=HYPERLINK("x"),\nmore', {"fake_make": "Dell", "fake_model": "R650", "fake_health": "Warning"}
    for number, row in enumerate(("a,*", "a,*", "a,b")):
        fields = {"extra": {"sel_row": row}, "description": formula, "driver_info": facts}
        node = site.api.create_node(name=f"sel-{number}", **fields)
        node.go("manage", "manageable")
    visit(page, site.service)
    selector = page.get_by_label("Selector")
    for typed, offered in (("name=sel-*,mo", "name=sel-*,model="), ("extra.sel_row=", 'extra.sel_row="a,b"')):
        selector.fill(typed)
        expect(page.locator(f"datalist option[value='{offered}']")).to_have_count(1)
    selector.fill("colour=red")
    selector.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("colour")

    selector.fill("name=sel-*")
    page.get_by_label("Count by").fill("extra.sel_row")
    press(page, "Apply")
    expect(page.get_by_role("group", name="Counts").get_by_role("button")).to_have_text(["a,* 2", "a,b 1"])
    press(page, "a,* 2")
    expect(names(page)).to_have_text(["sel-0", "sel-1"])
    visit(page, site.service, page.url.partition("#/")[2])
    expect(page.locator(".rows .row").first).to_contain_text("WarningDellR650")
    node.patch(extra={"sel_row": "a,*"})
    expect(names(page)).to_have_text(["sel-0", "sel-1", "sel-2"])

    with page.expect_download() as download:
        press(page, "Export CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["name"], row["make"], row["description"]) for row in csv.DictReader(file)]
    assert rows == [(f"sel-{number}", "Dell", f"'{formula}") for number in range(3)]


def test_an_action_on_a_selection_leaves_out_what_is_refused_or_has_changed(page, site):
    plain, changed, refused = (site.api.create_node(name=f"many-{number}").make_active() for number in range(3))
    refused.patch(disable_power_off=True)
    visit(page, site.service, "?where=name=many-*")
    page.get_by_label("Select all").check()
    dialog = begin(page, "Power")
    dialog.get_by_label("Power off").check()
    expect(dialog).to_contain_text("may be in use. (many-0, many-1)")
    expect(dialog.get_by_role("alert")).to_contain_text("many-2 has disable_power_off")
    expect(button(dialog, "Change power")).to_be_disabled()
    dialog.get_by_label("To confirm").fill("2 nodes")
    changed.patch(protected=True)
    press(dialog, "Change power")
    expect(dialog).to_contain_text("The node is protected. (many-1)")
    plain.until(lambda found: found["power_state"] == "power off")
    assert (changed["target_power_state"], changed["power_state"], refused["power_state"]) == (None, *["power on"] * 2)


def test_a_rollout_is_planned_watched_paused_retried_and_cancelled(page, site):
    servers, nodes = zip(
        *(site.enrol(fields={"name": f"roll-{number}", "extra": {"rack": f"r{number % 2}"}}) for number in range(5)),
        strict=True,
    )
    for node in nodes:
        node.go("manage", "manageable")
    nodes[0].go("clean", "manageable", clean_steps=[step("burnin_cpu")])
    first_gate, second_gate = servers[0].gate("burnin_cpu"), servers[2].gate("burnin_cpu")
    servers[1].options.failing_steps = {"burnin_cpu"}
    visit(page, site.service, "?where=name=roll-*")
    for number in range(4):
        page.get_by_label(f"Select roll-{number}").check()
    dialog = begin(page, "Roll out")
    dialog.get_by_label("Name").fill("burn-in")
    add_step(dialog, "deploy.burnin_cpu")
    press(dialog, "Show the plan")
    expect(dialog.get_by_role("heading", level=3)).to_have_text("The plan: 4 nodes")
    check_accessibility(page)
    # The plan that was read no longer holds.
    site.api.put(f"{nodes[3].path}/maintenance", {})
    press(dialog, "Start the rollout")
    expect(dialog.get_by_role("heading", level=3)).to_have_text("The plan: 3 nodes, and 1 skipped")
    site.api.refused(404, "GET", "/rollouts/burn-in")
    confirm(dialog, "Start the rollout")

    expect(page.get_by_role("group", name="r0").get_by_role("button")).to_contain_text(["roll-0", "roll-2"])
    expect(button(page, "roll-0: running")).to_be_visible()
    confirm(begin(page, "Pause"), "Pause the rollout")
    first_gate.set()
    expect(button(page, "roll-0: succeeded")).to_be_visible()
    expect(button(page, "roll-1: pending")).to_be_visible()
    confirm(begin(page, "Resume"), "Resume the rollout")

    dialog = begin(page, "roll-1: failed")
    expect(dialog).to_contain_text(nodes[1]["last_error"])
    expect(dialog.locator(".steps li")).to_contain_text(["deploy.burnin_cpu failed"])
    press(dialog, "Close")
    check_accessibility(page)
    servers[1].options.failing_steps = ()
    confirm(begin(page, "Retry"), "Retry the failed nodes")
    expect(button(page, "roll-1: succeeded")).to_be_visible()
    expect(button(page, "roll-2: running")).to_be_visible()
    confirm(begin(page, "Cancel"), "Cancel the rollout")
    second_gate.set()
    expect(button(page, "roll-3: skipped")).to_be_visible()
    page.get_by_role("link", name="Rollouts", exact=True).click()
    expect(page.get_by_role("row", name="burn-in")).to_contain_text("cancelled3 succeeded1 skipped")


def test_a_rollout_that_destroys_data_takes_a_typed_confirmation(page, site):
    site.api.create_node(name="wiped-by-rollout").make_active()
    visit(page, site.service, "?where=name=wiped-by-*")
    dialog = begin(page, "Roll out")
    dialog.get_by_label("Name").fill("wipe")
    add_step(dialog, "raid.delete_configuration")
    press(dialog, "Show the plan")
    for words in ("destroys data", "may be in use"):
        expect(dialog).to_contain_text(words)
    expect(button(dialog, "Start the rollout")).to_be_disabled()
    dialog.get_by_label("To confirm").fill("1 node")
    confirm(dialog, "Start the rollout")
    expect(button(page, "wiped-by-rollout: succeeded")).to_be_visible()


def fill(dialog, work, **typed):
    dialog.get_by_label("Work").select_option(work)
    for name, text in typed.items():
        dialog.get_by_label(name, exact=True).fill(text)


def test_a_rollout_of_a_runbook_waits_for_its_window(page, site):
    site.api.post(
        "/runbooks", {"name": "CUSTOM_BY_FORM", "steps": [step("delete_configuration", "raid") | {"order": 1}]}
    )
    approved, _ = (site.api.create_node(name=f"booked-{number}").make_active() for number in range(2))
    site.api.put("/runbooks/CUSTOM_BY_FORM/traits", {"traits": ["CUSTOM_BY_FORM"]})
    site.api.put(f"{approved.path}/traits/CUSTOM_BY_FORM")
    days = [f"{datetime.now(UTC) + timedelta(days=ahead):%a}" for ahead in (3, 4)]
    visit(page, site.service, "?where=name=booked-*")
    dialog = begin(page, "Roll out")
    dialog.get_by_text("Start nodes only at certain times").click()
    fill(dialog, "runbook", Name="by-the-book", Runbook="CUSTOM_BY_FORM", **{"Time zone": "Europe/Berlin"})
    press(dialog, "Show the plan")
    # A time zone alone is no window.
    expect(dialog.get_by_role("alert")).to_contain_text("days")
    fill(dialog, "runbook", Days=f" {days[0]} - {days[1]}, ", Hours="22:00 - 06:00")
    press(dialog, "Show the plan")
    for words in ("1 node, and 1 skipped", "raid.delete_configuration", "destroys data", "Window opensin"):
        expect(dialog).to_contain_text(words)
    dialog.get_by_label("To confirm").fill("1 node")
    confirm(dialog, "Start the rollout")
    expect(page.locator(".title .badge")).to_have_text("waiting for its window")
    expect(button(page, "booked-0: pending")).to_be_visible()
    made = site.api.get("/rollouts/by-the-book")
    assert (made["runbook"], made["window"]["timezone"]) == ("CUSTOM_BY_FORM", "Europe/Berlin")
    assert (set(made["window"]["days"]), made["window"]["hours"]) == ({day.lower() for day in days}, "22:00 - 06:00")
    site.api.put("/rollouts/by-the-book/state", {"target": "cancel"})


def test_a_rollout_deploys_an_image_and_rebuilds_only_when_asked(page, site):
    free = site.api.create_node(name="imaged-free").make_available()
    live = site.api.create_node(name="imaged-live").make_active()
    image = site.publish("by-form", b"by form" * 1000)
    visit(page, site.service, "?where=name=imaged-*")
    dialog = begin(page, "Roll out")
    fill(dialog, "deploy", Name="new-image", Image=image["image_source"], Checksum=image["image_checksum"])
    press(dialog, "Show the plan")
    expect(dialog.get_by_role("heading", level=3)).to_have_text("The plan: 1 node, and 1 skipped")
    expect(dialog).not_to_contain_text("may be in use")
    dialog.get_by_label("Also rebuild").check()
    press(dialog, "Show the plan")
    for words in ("destroys data", "stops the instance", "may be in use"):
        expect(dialog).to_contain_text(words)
    expect(button(dialog, "Start the rollout")).to_be_disabled()
    dialog.get_by_label("To confirm").fill("2 nodes")
    confirm(dialog, "Start the rollout")
    for node in (free, live):
        expect(button(page, f"{node['name']}: succeeded")).to_be_visible()
        assert (node["provision_state"], node["instance_info"]["image_source"]) == ("active", image["image_source"])


def test_a_baseline_shows_its_drift_and_a_rollout_mends_it(page, site):
    for name, version in (("drift-old", "1.0"), ("drift-new", "2.10")):
        node = site.api.create_node(name=name).make_active()
        settings = [{"component": "bios", "url": site.origin.url(version)}]
        node.go("service", "active", service_steps=[step("update", "firmware", settings=settings)])
    visit(page, site.service, "baselines")
    dialog = begin(page, "New baseline")
    press(dialog, "Add a firmware image")
    typed = {"Name": "gold", "Nodes": "name=drift-*", "Component": "bios", "Version": "2.10"}
    for name, text in (typed | {"URL": site.origin.url("2.10")}).items():
        dialog.get_by_label(name, exact=True).fill(text)
    confirm(dialog, "Save")
    drift = region(page, "Drift")
    expect(drift.locator("tbody tr")).to_contain_text(["drift-olddifferentfirmware.bios is 1.0, and should be 2.10"])
    check_accessibility(page)

    dialog = begin(page, "Mend the drift")
    dialog.get_by_label("Name").fill("to-gold")
    press(dialog, "Show the plan")
    expect(dialog).to_contain_text("This stops the instance")
    confirm(dialog, "Start the rollout")
    expect(button(page, "drift-old: succeeded")).to_be_visible()
    page.go_back()
    expect(drift.get_by_role("link", name="Matching 2")).to_be_visible()
    expect(region(page, "Rollouts of this baseline")).to_contain_text("to-gold")

    begin(page, "Edit").get_by_label("Description").fill("the standard")
    site.api.patch("/baselines/gold", description="theirs")
    press(dialog, "Save")
    expect(dialog.get_by_role("row", name="description none theirs")).to_be_visible()
    confirm(dialog, "Save")
    expect(region(page, "Wanted")).to_contain_text("the standard")
    confirm(begin(page, "Delete"), "Delete the baseline")
    eventually(lambda: site.api.request("GET", "/baselines/gold").status_code == 404)
    visit(page, site.service, "?where=name=drift-old")
    expect(page.locator(".rows .row")).to_contain_text("2.10")
