// The table of nodes. Only the rows in sight exist as elements, and none moves while somebody may be aiming at it.

import { badge, button, h, input, update } from "./dom.js";
import { compare, label, naturalKey, relative } from "./format.js";
import { remembered } from "./search.js";
import { CONDITIONS, healthBadge, powerDot, stateBadge } from "./states.js";

// These are also in style.css.
const ROW_HEIGHT = 40;
const PHONE_ROW_HEIGHT = 64;
const PHONE = matchMedia("(max-width: 640px)");
const SPARE_ROWS = 8;
// A name has two lines, of at most this many characters.
const NAME_LINE = 38;
const LAST = "\uffff";
const URGENCY = Object.keys(CONDITIONS);

/**
 * Each text stands behind the word for what it is.
 * @param {FleetNode} node
 */
function note(node) {
  const error = node.failure ?? node.last_error;
  return [
    node.maintenance && [badge("maintenance", "maintenance"), node.maintenance_reason && h("span", node.maintenance_reason)],
    error && [node.maintenance && badge("failed", "error"), h("span.bad", error)],
    !error && !node.maintenance && node.description,
  ];
}

/** @param {string} title @param {(node: FleetNode) => string | null} text */
const textColumn = (title, text) => ({ title, cell: text, sortKey: (/** @type {FleetNode} */ node) => naturalKey(text(node) || LAST) });

/** @type {{title: string, cell: (node: FleetNode) => Child, sortKey: (node: FleetNode) => string}[]} */
const COLUMNS = [
  { ...textColumn("Name", label), cell: (node) => h("a", { href: `#/nodes/${node.uuid}`, title: label(node) }, shortened(label(node))) },
  { title: "State", cell: (node) => stateBadge(node, node.condition), sortKey: (node) => `${URGENCY.indexOf(node.condition)} ${node.provision_state}` },
  { title: "Since", cell: (node) => relative(node.provision_updated_at), sortKey: (node) => String(2e13 - Date.parse(node.provision_updated_at ?? "1970")) },
  { ...textColumn("Power", (node) => node.power_state), cell: powerDot },
  { ...textColumn("Note", (node) => node.failure ?? node.last_error ?? node.maintenance_reason ?? node.description), cell: note },
  { ...textColumn("Health", (node) => node.health), cell: (node) => healthBadge(node.health) },
  textColumn("Make", (node) => node.make),
  textColumn("Model", (node) => node.model),
  textColumn("BIOS", (node) => node["firmware.bios"]),
  textColumn("BMC", (node) => node["firmware.bmc"]),
  textColumn("Class", (node) => node.resource_class),
];
const SORT_KEYS = new Map(COLUMNS.map(({ title, sortKey }) => [title, remembered(sortKey)]));
const nameKey = remembered(COLUMNS[0].sortKey);

/**
 * Names differ most at their ends.
 * @param {string} name
 */
const shortened = (name) => (name.length > 2 * NAME_LINE - 12 ? `${name.slice(0, 24)}…${name.slice(-NAME_LINE)}` : name);

/** @param {FleetNode[]} nodes @param {{title: string, isReversed: boolean}} sort */
export function sorted(nodes, { title, isReversed }) {
  const key = SORT_KEYS.get(title) ?? nameKey;
  const keyed = nodes.map((node) => ({ node, key: key(node), name: nameKey(node) }));
  return keyed.sort((a, b) => (compare(a.key, b.key) || compare(a.name, b.name)) * (isReversed ? -1 : 1)).map(({ node }) => node);
}

/**
 * Where the user was, for Back.
 * @typedef {{rows: FleetNode[], scrollTop: number, opened: string | null, ticked: Set<string>}} Position
 */

export class FleetTable {
  /** @param {Position} position @param {{onSort: (title: string) => void, onChange: () => void}} handlers */
  constructor(position, { onSort, onChange }) {
    this.position = position;
    this.onSort = onSort;
    this.onChange = onChange;
    /**
     * The nodes that belong in the table now, in their order. The rows may lag behind.
     * @type {Map<string, FleetNode>}
     */
    this.matching = new Map();
    /** False while more nodes are still to come. */
    this.isComplete = false;
    this.sort = { title: "State", isReversed: false };
    this.head = h("div.row.head", { role: "row", "aria-rowindex": 1 });
    this.body = h("div.rows", { role: "rowgroup" });
    this.element = h("div.card.scroller", { role: "table", "aria-label": "Nodes", onscroll: () => this.onScroll(), onkeydown: (event) => this.onKey(event) }, this.head, this.body);
  }

  get rowHeight() {
    return PHONE.matches ? PHONE_ROW_HEIGHT : ROW_HEIGHT;
  }

  /** A finger gives no warning before it lands. */
  get isInUse() {
    return matchMedia("(hover: none)").matches || this.position.scrollTop > 0 || this.element.matches(":hover, :focus-within");
  }

  get isInOrder() {
    const { rows } = this.position;
    return rows.length === this.matching.size && [...this.matching.keys()].every((uuid, index) => rows[index].uuid === uuid);
  }

  /** Only nodes that the table shows can be acted on. */
  get ticked() {
    return [...this.matching.values()].filter((node) => this.position.ticked.has(node.uuid));
  }

  /**
   * With `keepsPlaces`, each row stays where it is, one that no longer matches is greyed, and new ones go last.
   * @param {FleetNode[]} inOrder @param {Map<string, FleetNode>} all @param {boolean} keepsPlaces
   */
  show(inOrder, all, keepsPlaces) {
    const { position } = this;
    this.matching = new Map(inOrder.map((node) => [node.uuid, node]));
    const kept = keepsPlaces ? position.rows.map((node) => all.get(node.uuid) ?? node) : [];
    const placed = new Set(kept.map((node) => node.uuid));
    position.rows = [...kept, ...inOrder.filter((node) => !placed.has(node.uuid))];
    const longest = position.rows.reduce((most, node) => Math.max(most, label(node).length), 10);
    this.element.style.setProperty("--name", `${Math.min(longest, NAME_LINE)}ch`);
    this.draw();
  }

  draw() {
    const { rows, ticked } = this.position, { title: sortedBy, isReversed } = this.sort, height = this.rowHeight;
    const all = this.isComplete ? [...this.matching.keys()] : [];
    update(this.head,
      h("div", { role: "columnheader" }, this.checkbox("Select all", all, all.length > 0 && all.every((uuid) => ticked.has(uuid)))),
      COLUMNS.map(({ title }) =>
        h("div", { role: "columnheader", "aria-sort": title === sortedBy && (isReversed ? "descending" : "ascending") },
          button(title, () => this.onSort(title), { "aria-label": `Sort by ${title}` }))));
    this.element.setAttribute("aria-rowcount", String(this.isComplete ? rows.length + 1 : -1));
    this.body.style.height = `${rows.length * height}px`;
    this.drawRows();
  }

  drawRows() {
    const height = this.rowHeight, first = Math.max(Math.floor(this.position.scrollTop / height) - SPARE_ROWS, 0);
    const inSight = this.position.rows.slice(first, first + Math.ceil(innerHeight / height) + 2 * SPARE_ROWS);
    update(this.body, inSight.map((node, index) => this.row(node, first + index)));
  }

  /** @param {string} name @param {string[]} uuids @param {boolean} checked */
  checkbox(name, uuids, checked) {
    const onchange = () => {
      for (const uuid of uuids) this.position.ticked[checked ? "delete" : "add"](uuid);
      this.draw();
      this.onChange();
    };
    return h("label", input({ type: "checkbox", "aria-label": name, checked, disabled: !uuids.length, onchange }));
  }

  /** @param {FleetNode} node @param {number} index */
  row(node, index) {
    const isGone = !this.matching.has(node.uuid);
    const attributes = { role: "row", "data-key": node.uuid, "aria-rowindex": index + 2, style: `top: ${index * this.rowHeight}px`,
      onclick: () => void (this.position.opened = node.uuid) };
    return h(isGone ? "div.row.gone" : "div.row", attributes,
      h("div", { role: "cell" }, !isGone && this.checkbox(`Select ${label(node)}`, [node.uuid], this.position.ticked.has(node.uuid))),
      COLUMNS.map(({ title, cell }) =>
        h("div", { role: "cell" }, title === "Name" || !isGone ? cell(node) : title === "State" && "not in this list now")));
  }

  onScroll() {
    this.position.scrollTop = this.element.scrollTop;
    this.drawRows();
  }

  /** After Back: the same rows in sight, and the focus on the node that was opened. */
  restore() {
    this.element.scrollTop = this.position.scrollTop;
    /** @type {HTMLElement | null} */ (this.body.querySelector(`[data-key="${this.position.opened}"] a`))?.focus({ preventScroll: true });
  }

  /** @param {number} wanted */
  focusRow(wanted) {
    const { element, rowHeight } = this, index = Math.max(Math.min(wanted, this.position.rows.length - 1), 0), top = index * rowHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, top + rowHeight + this.head.offsetHeight - element.clientHeight), top);
    this.onScroll();
    const link = /** @type {HTMLElement | null} */ (this.body.querySelector(`[aria-rowindex="${index + 2}"] a`));
    link?.focus({ preventScroll: true });
    link?.closest(".row")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.element.clientHeight / this.rowHeight) - 1, target = /** @type {HTMLElement} */ (event.target);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    const row = target.closest(".rows .row"), ticks = event.key === " " && target.matches("a");
    if (!row || !(by || ticks)) return;
    event.preventDefault();
    if (by) this.focusRow(Number(row.getAttribute("aria-rowindex")) - 2 + by);
    else row.querySelector("input")?.click();
  }
}
