// A rollout's servers by rack. The cells are made once, and after that only those that have changed are touched.

import { h, update } from "./dom.js";
import { compare, groupBy, label, naturalKey, number } from "./format.js";
import { TURN_TONES } from "./rollout-parts.js";

// Above this many servers, the cells have no room for names.
export const MOST_NAMED = 300;
// Cells without names stand in blocks, and the browser lays out only the blocks in sight. See also style.css.
const BLOCK = { columns: 8, cells: 96, rowHeight: 28 };
/**
 * Colour alone would not tell everybody.
 * @type {Record<TurnStatus, string>}
 */
const SIGNS = { succeeded: "✓", failed: "✕", running: "●", skipped: "–", pending: "○" };

/**
 * Each server's rack, and the field that names it.
 * @typedef {{field: string, byUuid: Map<string, string | null>}} Racks
 */

/**
 * The grid is one stop for Tab, and the arrows move inside it.
 * @param {KeyboardEvent} event
 */
function moveInGrid(event) {
  const grid = /** @type {HTMLElement} */ (event.currentTarget), cell = /** @type {HTMLElement} */ (event.target);
  const across = { ArrowRight: 1, ArrowLeft: -1 }[event.key], down = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!across && !down) return;
  event.preventDefault();
  const cells = [...grid.querySelectorAll("button")], racks = [...grid.querySelectorAll(".rack")];
  if (across) cells[cells.findIndex((each) => each === cell) + across]?.focus();
  if (down) racks[racks.findIndex((rack) => rack.contains(cell)) + down]?.querySelector("button")?.focus();
}

/** @template T @param {T[]} items @param {(item: T) => string} nameOf */
const byName = (items, nameOf) =>
  items.map((item) => ({ item, key: naturalKey(nameOf(item)) })).sort((a, b) => compare(a.key, b.key)).map(({ item }) => item);

/** @param {HTMLElement[]} cells */
const inBlocks = (cells) => h("div.blocks", Array.from({ length: Math.ceil(cells.length / BLOCK.cells) }, (_, index) => {
  const own = cells.slice(index * BLOCK.cells, (index + 1) * BLOCK.cells);
  return h("div.block", { style: `contain-intrinsic-height: auto ${Math.ceil(own.length / BLOCK.columns) * BLOCK.rowHeight}px` }, own);
}));

export class RolloutGrid {
  /** @param {(turn: Turn) => void} onPress */
  constructor(onPress) {
    this.onPress = onPress;
    this.element = h("section.card", { "data-key": "grid" });
    /** @type {Racks | null} */
    this.racks = null;
    /** @type {Map<string, Turn>} */
    this.turns = new Map();
    /** @type {{tally: HTMLElement, cells: {uuid: string, element: HTMLElement, status: TurnStatus | null}[]}[]} */
    this.groups = [];
  }

  /** @param {string} uuid */
  turn(uuid) {
    return /** @type {Turn} */ (this.turns.get(uuid));
  }

  /** @param {Turn[]} turns @param {Racks} racks */
  show(turns, racks) {
    const hasNames = turns.length <= MOST_NAMED;
    this.turns = new Map(turns.map((turn) => [turn.uuid, turn]));
    if (racks !== this.racks) this.build(turns, racks, hasNames);
    for (const { tally, cells } of this.groups) {
      for (const cell of cells) {
        const turn = this.turn(cell.uuid), { element } = cell;
        if (cell.status === turn.status) continue;
        cell.status = turn.status;
        element.className = `cell ${TURN_TONES[turn.status]}`;
        element.title = `${label(turn)}: ${turn.status}`;
        element.setAttribute("aria-label", element.title);
        element.replaceChildren(SIGNS[turn.status], ...(hasNames ? [h("span", label(turn))] : []));
      }
      update(tally, `${number(cells.filter((cell) => cell.status === "succeeded").length)} of ${number(cells.length)} succeeded`);
    }
    return this.element;
  }

  /** @param {Turn[]} turns @param {Racks} racks @param {boolean} hasNames */
  build(turns, racks, hasNames) {
    const title = `Servers by ${racks.field}`;
    const byRack = groupBy(byName(turns, label), (turn) => racks.byUuid.get(turn.uuid) ?? null);
    this.racks = racks;
    this.groups = [];
    const parts = byName([...byRack], ([rack]) => rack ?? "\uffff").map(([rack, own]) => {
      const name = rack ?? `No ${racks.field}`, tally = h("small");
      const cells = own.map(({ uuid }) => ({ uuid, status: null, element: h("button", { tabindex: -1, onclick: () => this.onPress(this.turn(uuid)) }) }));
      const elements = cells.map((cell) => cell.element);
      this.groups.push({ tally, cells });
      return h("div.rack", { role: "group", "aria-label": name }, h("h3", name, " ", tally), hasNames ? h("div.cells", elements) : inBlocks(elements));
    });
    this.groups[0]?.cells[0].element.setAttribute("tabindex", "0");
    this.element.setAttribute("aria-label", title);
    this.element.replaceChildren(h("h2", title), h("div.racks", { onkeydown: moveInGrid }, parts));
  }
}
