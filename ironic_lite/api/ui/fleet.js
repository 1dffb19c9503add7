// The fleet: choosing nodes by selector, search and condition; counting them; and acting on them.

import { changePower, endMaintenance, startMaintenance } from "./actions.js";
import { expected, get, withQuery } from "./api.js";
import { may } from "./caller.js";
import { saveCsv } from "./csv.js";
import { tell } from "./dialog.js";
import { button, h, heading, hint, input, problem, update } from "./dom.js";
import { fleetNodes, vocabulary } from "./fleet-nodes.js";
import { FleetTable, sorted } from "./fleet-table.js";
import { count, number } from "./format.js";
import { changesOf, watch } from "./live.js";
import { newRollout } from "./rollout-form.js";
import { matcher } from "./search.js";
import { fieldInput, quoted, selectorFor, selectorInput } from "./selector.js";
import { CONDITIONS } from "./states.js";

const COUNTED_VALUES = 100;

/**
 * The address of the list that was shown last, and where the user was in it.
 * @type {{address: string, position: import("./fleet-table.js").Position} | null}
 */
let left = null;

/**
 * A node in maintenance is counted there, and also as what it is otherwise.
 * @param {FleetNode} node @param {string | null} tile
 */
const isIn = (node, tile) => !tile || (tile === "maintenance" ? node.maintenance : node.condition === tile);

/** @param {HTMLElement} root @param {AbortSignal} signal @param {string} where @param {string} by @param {(where: string) => void} narrow */
function showCounts(root, signal, where, by, narrow) {
  watch(root, signal, {
    key: `counts ${where} ${by}`,
    load: () => /** @type {Promise<Counts>} */ (get("/fleet/counts", { where, by, limit: COUNTED_VALUES })),
    concerns: changesOf("node"),
    every: () => 30_000,
    draw: ({ counts, values_left_out: leftOut }) => [
      counts.map(({ value, count: size }) => {
        const term = value === null ? `${by}!=*` : `${by}=${quoted(value)}`;
        return h("button.chip.busy", { "data-key": term, onclick: () => narrow(where ? `${where},${term}` : term) },
          value === null ? h("i", "none") : value, " ", h("b", number(size)));
      }),
      leftOut > 0 && hint(`and ${count(leftOut, "rarer value")}`),
    ],
  });
}

/** @type {View} */
export function showFleet(root, signal, { query }) {
  const where = query.get("where")?.trim() ?? "", by = query.get("by")?.trim() ?? "", nodes = fleetNodes(where);
  const address = () => `#${withQuery("/", Object.fromEntries(query))}`;
  const isReturn = left?.address === address() && nodes.edition > 0;
  const position = left && isReturn ? left.position : { rows: [], scrollTop: 0, opened: null, ticked: new Set() };
  /** @type {string[]} */
  let provisionStates = [];
  let drawnEdition = 0;
  /**
   * Sorting takes longer than searching, so it is not done again for each key that is typed.
   * @type {{key: string, nodes: FleetNode[]}}
   */
  let order = { key: "", nodes: [] };

  const [total, tiles, counts, status, tools] = [
    h("span.hint", { role: "status" }), h("div.tiles"), h("div.chips.counts", { role: "group", "aria-label": "Counts" }), h("div.empty"), h("div.tools")];
  /** @type {FleetTable} */
  const table = new FleetTable(position, {
    onSort: (title) => choose({ sort: title, reversed: title === table.sort.title && !table.sort.isReversed ? "yes" : "" }),
    onChange: drawTools,
  });
  const search = input({
    type: "search", placeholder: "Search ( / )", "aria-label": "Search", value: query.get("q"),
    oninput: () => choose({ q: search.value }),
    onkeydown: (event) => {
      if (!["Enter", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      table.focusRow(0);
    },
  });
  const selector = selectorInput({ "aria-label": "Selector", value: where, placeholder: "Selector, such as extra.rack=r1,firmware.bios<2.10" });
  const countBy = fieldInput({ "aria-label": "Count by", value: by, placeholder: "Count by…" });

  /**
   * These need another list from the API, and are a step for Back.
   * @param {Query} changes
   */
  function go(changes) {
    location.hash = withQuery("/", { ...Object.fromEntries(query), ...changes });
  }

  /**
   * These need only the nodes that are here.
   * @param {Record<string, string>} changes
   */
  function choose(changes) {
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    history.replaceState(null, "", address());
    table.element.scrollTop = position.scrollTop = 0;
    draw(false);
  }

  /** @param {boolean} keepsPlaces */
  function draw(keepsPlaces) {
    if (!nodes.edition) return;
    const { isComplete } = nodes;
    table.isComplete = isComplete;
    table.sort = { title: query.get("sort") ?? "State", isReversed: query.has("reversed") };
    const key = JSON.stringify([nodes.edition, table.sort]);
    if (order.key !== key) order = { key, nodes: sorted([...nodes.byUuid.values()], table.sort) };
    const tile = query.get("show"), found = order.nodes.filter(matcher(query.get("q") ?? "", provisionStates));
    const shown = found.filter((node) => isIn(node, tile)), all = nodes.byUuid.size;
    update(total, shown.length < all && `${number(shown.length)} of `, count(all, "node"), !isComplete && " so far");
    update(tiles, Object.entries(CONDITIONS).map(([name, title]) => {
      const size = found.filter((node) => isIn(node, name)).length;
      return h(`button.tile.${name}`, { "aria-pressed": String(tile === name), onclick: () => choose({ show: tile === name ? "" : name }) },
        h("span.dot", title), " ", h(size ? "strong" : "strong.zero", number(size), !isComplete && "+"));
    }));
    table.show(shown, nodes.byUuid, keepsPlaces);
    drawnEdition = nodes.edition;
    drawTools();
  }

  /** Show what has been read. While pages are still coming, their rows only go last. */
  function drawReading() {
    if (!nodes.edition || signal.aborted) return;
    const isFirst = !drawnEdition;
    if (drawnEdition !== nodes.edition || !table.isInOrder) draw(isFirst ? isReturn : !nodes.isComplete || table.isInUse);
    if (!isFirst) return;
    update(status);
    if (isReturn) table.restore();
  }

  async function rollOut() {
    const chosen = table.ticked.length ? table.ticked : [...table.matching.values()];
    // The selector would also take the nodes that have not been read yet.
    const isEveryNode = nodes.isComplete && chosen.length === nodes.byUuid.size;
    try {
      newRollout({ where: isEveryNode ? where || "uuid=*" : await selectorFor(chosen) });
    } catch (error) {
      tell("No rollout can be made from this selection", problem(expected(error).message));
    }
  }

  function toolsHint() {
    if (!table.isComplete) return "List, counts and search are not complete yet.";
    if (table.matching.size) return `${number(table.ticked.length)} selected`;
    return nodes.byUuid.size || where ? "No node matches." : "There are no nodes yet. Enrol some with ironic-lite import FILE.";
  }

  function drawTools() {
    const { ticked, matching, isComplete } = table;
    // With nothing ticked, these act on all that are listed.
    const hasChoice = ticked.length > 0 || (isComplete && matching.size > 0);
    /** @param {string} text @param {string} rule @param {import("./actions.js").Opener} open */
    const action = (text, rule, open) => may(rule) && button(text, () => open(ticked, refresh), { disabled: !ticked.length });
    update(tools,
      h("span.hint", toolsHint()),
      !table.isInOrder && button("Sort again", () => draw(false), { class: "primary" }),
      h("div.actions", { "data-key": "actions" },
        may("rollout:create") && button("Roll out", rollOut, { disabled: !hasChoice }),
        action("Power", "node:set_power_state", changePower),
        action("Maintenance", "node:set_maintenance", startMaintenance),
        action("End maintenance", "node:clear_maintenance", endMaintenance),
        button("Export CSV", () => saveCsv(ticked.length ? ticked : [...matching.values()]), { disabled: !hasChoice })));
  }

  root.classList.add("fleet");
  root.append(
    heading("Fleet", total, search),
    h("form.selecting", { onsubmit: (event) => {
      event.preventDefault();
      go({ where: selector.value.trim(), by: countBy.value.trim() });
    } }, selector, countBy, h("button", "Apply")),
    tiles, by ? counts : "", tools, status, table.element);
  if (by) showCounts(counts, signal, where, by, (narrower) => go({ where: narrower }));

  nodes.onPage = drawReading;
  const refresh = watch(status, signal, {
    key: `fleet ${where}`,
    async load() {
      const words = await vocabulary();
      provisionStates = words.provision_states;
      // After Back, the first reading may still be under way.
      if (!drawnEdition) drawReading();
      await nodes.renew();
      return words;
    },
    concerns: (changes) => changes.nodes.length > 0,
    every: () => 5000,
    draw(words) {
      provisionStates = words.provision_states;
      drawReading();
      return !nodes.edition && hint("Loading…");
    },
  });

  addEventListener("resize", () => table.draw(), { signal });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || /** @type {HTMLElement} */ (event.target).closest("input, dialog")) return;
    event.preventDefault();
    search.select();
  }, { signal });
  signal.addEventListener("abort", () => (left = { address: address(), position }));
}
