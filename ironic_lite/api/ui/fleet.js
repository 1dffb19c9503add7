// The fleet by state. Only the rows in sight exist as elements.

import { badge, h, hint, update } from "./dom.js";
import { count, relative } from "./format.js";
import { fleet } from "./live.js";
import { GROUPS, groupOf, label, powerDot, stateBadge } from "./states.js";

const ROW_HEIGHT = 40;
const SPARE_ROWS = 8;
const SEARCHED = [
  "name", "uuid", "description", "driver", "resource_class", "conductor_group", "provision_state", "power_state",
  "maintenance_reason", "last_error",
];
const URGENCY = ["failed", "held", "busy", "active", "available", "idle"];
const COLUMNS = {
  Name: label,
  State: (node) => `${URGENCY.indexOf(groupOf(node.provision_state))} ${node.provision_state}`,
  Since: (node) => String(1e13 - new Date(node.provision_updated_at)),
  Power: (node) => node.power_state ?? "",
  Class: (node) => node.resource_class ?? "",
  Group: (node) => node.conductor_group ?? "",
  Driver: (node) => node.driver,
  Note: (node) => noteOf(node) ?? "\uffff",
};

const noteOf = (node) => node.last_error ?? node.maintenance_reason ?? node.description;
const compare = (a, b) => (a < b ? -1 : +(a > b));

// A changed node is a new object, so what is derived from one never goes stale.
function remembered(derive) {
  const known = new WeakMap();
  return (node) => known.get(node) ?? known.set(node, derive(node)).get(node);
}
const textOf = remembered((node) => SEARCHED.map((field) => node[field]).join("\n").toLowerCase());
// Padded, so that web-9 comes before web-10.
const nameKey = remembered((node) => label(node).toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0")));
const SORT_KEYS = new Map(Object.entries(COLUMNS).map(([name, key]) => [name, name === "Name" ? nameKey : remembered(key)]));

const isIn = (node, filter) =>
  filter === "maintenance" ? node.maintenance : !filter || filter === groupOf(node.provision_state);

function row(node, index) {
  const cell = (...content) => h("div", { role: "cell" }, content);
  return h("div.row", { role: "row", "aria-rowindex": index + 2, style: `top: ${index * ROW_HEIGHT}px` },
    cell(h("a", { href: `#/nodes/${node.uuid}`, title: noteOf(node) }, label(node))),
    cell(stateBadge(node)),
    cell(relative(node.provision_updated_at)),
    cell(powerDot(node)),
    cell(node.resource_class),
    cell(node.conductor_group || "default"),
    cell(node.driver),
    cell(node.maintenance && badge("maintenance", "maintenance"), h(node.last_error ? "span.bad" : "span", noteOf(node))));
}

export function showFleet(root, signal, { query }) {
  let shown = [], timer;
  const total = h("span.hint", { role: "status" });
  const [tiles, bar, chips, empty] = [h("div.tiles"), h("div.bar"), h("div.chips"), h("div.empty")];
  const [head, rows] = [h("div.row.head", { role: "row" }), h("div.rows", { role: "rowgroup" })];
  const scroller = h("div.card.scroller", { role: "table", "aria-label": "Nodes", onscroll: drawRows, onkeydown: move },
    head, rows, empty);
  const search = h("input", {
    type: "search", placeholder: "Search names, UUIDs, classes, errors…  ( / )", "aria-label": "Search", value: query.get("q"),
    oninput: () => choose({ q: search.value }),
    onkeydown: (event) => {
      if (["Enter", "ArrowDown"].includes(event.key)) focusRow(0, event);
    },
  });

  function choose(changes) {
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    history.replaceState(null, "", `#/?${query}`);
    scroller.scrollTop = 0;
    draw();
  }

  function toggle(name, value, more) {
    const on = query.get(name) === value;
    return { "aria-pressed": String(on), onclick: () => choose({ [name]: on ? null : value, ...more }) };
  }

  function draw() {
    const words = (query.get("q") ?? "").toLowerCase().split(/\s+/);
    const [filter, state, reversed] = ["show", "state", "reversed"].map((name) => query.get(name));
    const found = [...fleet.nodes.values()].filter((node) => words.every((word) => textOf(node).includes(word)));
    const byState = new Map();
    for (const { provision_state: name } of found) byState.set(name, (byState.get(name) ?? 0) + 1);
    const sizes = { maintenance: found.filter((node) => node.maintenance).length };
    for (const [name, size] of byState) sizes[groupOf(name)] = (sizes[groupOf(name)] ?? 0) + size;
    if (state && !byState.has(state)) byState.set(state, 0);
    const sort = SORT_KEYS.has(query.get("sort")) ? query.get("sort") : "State", key = SORT_KEYS.get(sort);
    shown = found.filter((node) => isIn(node, filter) && (!state || node.provision_state === state));
    shown.sort((a, b) => (compare(key(a), key(b)) || compare(nameKey(a), nameKey(b))) * (reversed ? -1 : 1));

    const part = shown.length < fleet.nodes.size && `${shown.length.toLocaleString("en")} of `;
    update(total, fleet.loaded ? [part, count(fleet.nodes.size, "node")] : "Loading…");
    update(tiles, Object.entries({ ...GROUPS, maintenance: "In maintenance" }).map(([group, title]) =>
      h(`button.tile.${group}`, toggle("show", group, { state: null }),
        h("span.dot", title), h(sizes[group] ? "strong" : "strong.zero", (sizes[group] ?? 0).toLocaleString("en")))));
    update(bar, Object.keys(GROUPS).map((group) => sizes[group] > 0 && h(`span.${group}`, { style: `flex-grow: ${sizes[group]}` })));
    const urgency = ([name]) => COLUMNS.State({ provision_state: name });
    update(chips, [...byState].sort((a, b) => compare(urgency(a), urgency(b))).map(([name, size]) =>
      h(`button.chip.${groupOf(name)}`, toggle("state", name, { show: null }), name, " ", h("b", size.toLocaleString("en")))));
    update(head, Object.keys(COLUMNS).map((name) =>
      h("div", { role: "columnheader", "aria-sort": name === sort && (reversed ? "descending" : "ascending") },
        h("button", { onclick: () => choose({ sort: name, reversed: name === sort && !reversed && "yes" }) }, name))));
    update(empty, fleet.loaded && !shown.length && (fleet.nodes.size
      ? hint("No node matches.")
      : hint("There are no nodes yet. Enrol some with ", h("code", "ironic-lite import FILE"))));
    scroller.ariaRowCount = shown.length + 1;
    rows.style.height = `${shown.length * ROW_HEIGHT}px`;
    drawRows();
  }

  function drawRows() {
    const focused = rows.contains(document.activeElement) && document.activeElement.hash;
    const first = Math.max(Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const length = Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    update(rows, shown.slice(first, first + length).map((node, index) => row(node, first + index)));
    // Elements are reused, and the focus must stay with its node.
    if (focused) (rows.querySelector(`[href="${focused}"]`) ?? root.parentNode).focus({ preventScroll: true });
  }

  function focusRow(wanted, event) {
    event.preventDefault();
    const index = Math.max(Math.min(wanted, shown.length - 1), 0), top = index * ROW_HEIGHT;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight), top);
    drawRows();
    rows.querySelector(`[aria-rowindex="${index + 2}"] a`)?.focus({ preventScroll: true });
  }

  function move(event) {
    const page = Math.floor(scroller.clientHeight / ROW_HEIGHT) - 1;
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    const from = event.target.closest("[aria-rowindex]");
    if (by && from) focusRow(from.ariaRowIndex - 2 + by, event);
  }

  function drawSoon() {
    timer ??= setTimeout(() => {
      timer = null;
      if (!signal.aborted) draw();
    }, shown.length && fleet.nodes.size > 1000 ? 250 : 30);
  }

  root.classList.add("fleet");
  root.append(h("div.title", h("h1", "Fleet"), total, search), tiles, bar, chips, scroller);
  fleet.addEventListener("change", drawSoon, { signal });
  addEventListener("resize", drawRows, { signal });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.select();
  }, { signal });
  const clock = setInterval(drawRows, 5000);
  signal.addEventListener("abort", () => clearInterval(clock));
  draw();
}
