"""The dashboard's speed with 10,000 nodes: python -m tests.benchmarks.dashboard"""

import sqlite3
import statistics
import tempfile
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.browser import chromium, tab
from tests.service import Service
from tests.steps import step

NODES = 10_000
LOADS = 5
# It runs in the page, and gives milliseconds. Reading offsetHeight makes the browser lay the page out.
MEASURE = """async (nodes) => {
    const total = () => document.querySelector(".title [role=status]")?.textContent;
    while (total() !== `${nodes.toLocaleString("en")} nodes`) await new Promise((resolve) => setTimeout(resolve, 10));
    const loaded = performance.now();
    const [search, list] = ["[type=search]", ".scroller"].map((css) => document.querySelector(css));
    const timed = (action) => {
        const began = performance.now();
        action();
        list.offsetHeight;
        return performance.now() - began;
    };
    return {
        "All nodes, from opening the page": loaded,
        "A search that matches all": timed(() => {
            search.value = "server";
            search.dispatchEvent(new Event("input"));
        }),
        "Sorting by name": timed(() => document.querySelector("[aria-label='Sort by Name']").click()),
        "Scrolling to the middle": timed(() => {
            list.scrollTop = list.scrollHeight / 2;
            list.dispatchEvent(new Event("scroll"));
        }),
    };
}"""
MEASURE_ROLLOUT = """async (nodes) => {
    while (document.querySelectorAll(".cell").length < nodes) await new Promise((resolve) => setTimeout(resolve, 20));
    document.body.offsetHeight;
    return { "The grid of a rollout of all nodes, from opening the page": performance.now() };
}"""


def fill(service):
    """Copies of three nodes, one each in enroll, available and active."""
    nodes = [service.api.create_node(name=f"server-{number}") for number in range(3)]
    nodes[1].make_available()
    nodes[2].make_active()
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(nodes)")]
        copied = ", ".join(name for name in columns if name not in ("id", "uuid", "name"))
        database.executemany(
            f"INSERT INTO nodes (uuid, name, {copied}) SELECT ?, ?, {copied} FROM nodes WHERE uuid = ?",
            [(str(uuid.uuid4()), f"server-{number}", nodes[number % 3].uuid) for number in range(3, NODES)],
        )


def main():
    with tempfile.TemporaryDirectory() as directory, Service(directory, DEFAULT={"debug": False}) as service:
        fill(service)
        # Its window opens in three days, so no node starts.
        window = {"days": [f"{datetime.now(UTC) + timedelta(days=3):%a}".lower()]}
        service.api.post(
            "/rollouts", {"name": "everything", "where": "uuid=*", "steps": [step("hold")], "window": window}
        )
        loads = []
        with chromium() as browser:
            for _ in range(LOADS):
                with tab(browser) as page:
                    page.goto(f"{service.url}/ui/")
                    load = page.evaluate(MEASURE, NODES)
                    page.goto("about:blank")
                    page.goto(f"{service.url}/ui/#/rollouts/everything")
                    loads.append(load | page.evaluate(MEASURE_ROLLOUT, NODES))
    for name in loads[0]:
        times = [load[name] for load in loads]
        print(f"{name}: median {statistics.median(times):.0f} ms, from {min(times):.0f} to {max(times):.0f}")


if __name__ == "__main__":
    main()
