"""The dashboard's speed with many nodes: python -m tests.benchmarks.dashboard [--nodes N] [--loads N]"""

import argparse
import sqlite3
import statistics
import tempfile
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.browser import chromium, tab
from tests.service import Service
from tests.steps import step

# It runs in the page, and gives milliseconds. Reading offsetHeight makes the browser lay the page out.
MEASURE = """async (nodes) => {
    while (!document.querySelector(".rows a")) await new Promise((resolve) => setTimeout(resolve, 10));
    document.body.offsetHeight;
    const first = performance.now();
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
        "The first rows, from opening the page": first,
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
    const shown = async (css, size) => {
        while (document.querySelectorAll(css).length < size) await new Promise((resolve) => setTimeout(resolve, 20));
        // The browser lays out the blocks in sight only as it draws a frame.
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        return performance.now();
    };
    return {
        "A rollout of all nodes: its progress and buttons, from opening the page": await shown(".bar", 1),
        "A rollout of all nodes: its whole grid, from opening the page": await shown(".cell", nodes),
    };
}"""


def fill(service, size):
    """Copies of three nodes, one each in enroll, available and active."""
    nodes = [service.api.create_node(name=f"server-{number}") for number in range(3)]
    nodes[1].make_available()
    nodes[2].make_active()
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(nodes)")]
        copied = ", ".join(name for name in columns if name not in ("id", "uuid", "name"))
        database.executemany(
            f"INSERT INTO nodes (uuid, name, {copied}) SELECT ?, ?, {copied} FROM nodes WHERE uuid = ?",
            [(str(uuid.uuid4()), f"server-{number}", nodes[number % 3].uuid) for number in range(3, size)],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--loads", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Service(directory, DEFAULT={"debug": False}) as service:
        fill(service, options.nodes)
        # Its window opens in three days, so no node starts.
        window = {"days": [f"{datetime.now(UTC) + timedelta(days=3):%a}".lower()]}
        service.api.post(
            "/rollouts", {"name": "everything", "where": "uuid=*", "steps": [step("hold")], "window": window}
        )
        loads = []
        with chromium() as browser:
            for _ in range(options.loads):
                with tab(browser) as page:
                    page.goto(f"{service.url}/ui/")
                    load = page.evaluate(MEASURE, options.nodes)
                    page.goto("about:blank")
                    page.goto(f"{service.url}/ui/#/rollouts/everything")
                    loads.append(load | page.evaluate(MEASURE_ROLLOUT, options.nodes))
    for name in loads[0]:
        times = [load[name] for load in loads]
        print(f"{name}: median {statistics.median(times):.0f} ms, from {min(times):.0f} to {max(times):.0f}")


if __name__ == "__main__":
    main()
