// One rollout, as a grid of its servers by rack.

import { expected, get, list, listAmong } from "./api.js";
import { tell } from "./dialog.js";
import { badge, card, facts, h, heading, hint, problem, table, update, warning } from "./dom.js";
import { asText, compare, count, duration, groupBy, label, naturalKey, relative, secondsBetween } from "./format.js";
import { changesOf, watch } from "./live.js";
import { rolloutButtons } from "./rollout-controls.js";
import { progress, rolloutBadge, rolloutFacts, TURN_TONES } from "./rollout-parts.js";
import { runSteps } from "./runs.js";

// For a rollout that is not spread by a field of its own.
const RACK = "extra.rack";
const LISTED_FAILURES = 20;
// Above this many servers, the cells have no room for names.
const MOST_NAMED = 300;
/**
 * Colour alone would not tell everybody.
 * @type {Record<TurnStatus, string>}
 */
const SIGNS = { succeeded: "✓", failed: "✕", running: "●", skipped: "–", pending: "○" };

/** @param {Turn} turn */
async function showTurn(turn) {
  const steps = h("div");
  tell(label(turn),
    facts({
      "Status": [badge(TURN_TONES[turn.status], turn.status), turn.stage && ` in the stage "${turn.stage}"`, turn.canary && " as a canary"],
      "Reason": turn.reason && h(turn.status === "failed" ? "span.bad" : "span", turn.reason),
      "Started": relative(turn.started_at),
      "Took": turn.started_at && turn.finished_at && duration(secondsBetween(turn.started_at, turn.finished_at)),
    }),
    steps,
    h("a", { href: `#/nodes/${turn.uuid}` }, "Open the node"));
  if (turn.run) update(steps, await get(`/nodes/${turn.uuid}/runs/${turn.run}`).then(runSteps, (error) => hint(expected(error).message)));
}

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

/** @param {Turn[]} turns @param {(turn: Turn) => string | null} rackOf @param {string} field */
function grid(turns, rackOf, field) {
  const byName = turns.map((turn) => ({ turn, key: naturalKey(label(turn)) })).sort((a, b) => compare(a.key, b.key)).map(({ turn }) => turn);
  const racks = [...groupBy(byName, rackOf)].sort(([a], [b]) => compare(naturalKey(a ?? "\uffff"), naturalKey(b ?? "\uffff")));
  const hasNames = turns.length <= MOST_NAMED;
  return h(hasNames ? "div.racks" : "div.racks.dense", { onkeydown: moveInGrid }, racks.map(([rack, own], rackIndex) =>
    h("div.rack", { role: "group", "aria-label": rack ?? `No ${field}` },
      h("h3", rack ?? `No ${field}`, " ", h("small", `${own.filter((turn) => turn.status === "succeeded").length} of ${own.length}`)),
      h("div.cells", own.map((turn, index) => {
        const name = `${label(turn)}: ${turn.status}`;
        return h(`button.cell.${TURN_TONES[turn.status]}`,
          { "data-key": turn.uuid, "aria-label": name, title: name, tabindex: rackIndex || index ? -1 : 0, onclick: () => showTurn(turn) },
          SIGNS[turn.status], hasNames && h("span", label(turn)));
      })))));
}

/** @param {Turn[]} failed */
const failures = (failed) => failed.length > 0 && card("Failures",
  table(failed.slice(0, LISTED_FAILURES), {
    Node: (turn) => h("a", { href: `#/nodes/${turn.uuid}` }, label(turn)),
    Cause: (turn) => h("span.bad", turn.reason),
  }, (turn) => turn.uuid),
  failed.length > LISTED_FAILURES && hint(`The grid has ${count(failed.length - LISTED_FAILURES, "more failure")}.`));

/** @param {Rollout} rollout @param {Turn[]} turns @returns {Promise<Map<string, string | null>>} */
async function readRacks(rollout, turns) {
  if (rollout.spread_by) return new Map(turns.map((turn) => [turn.uuid, turn.spread_value]));
  const fields = `uuid,${RACK}`, selected = await list("/fleet/nodes", "nodes", { where: rollout.where, fields });
  // The work may have taken a node out of the rollout's selector.
  const found = new Set(selected.map((node) => node.uuid)), others = turns.map((turn) => turn.uuid).filter((uuid) => !found.has(uuid));
  const nodes = [...selected, ...(await listAmong("/fleet/nodes", others, { fields }))];
  return new Map(nodes.map((node) => [node.uuid, node[RACK] === null ? null : asText(node[RACK])]));
}

/** @type {View} */
export function showRollout(root, signal, { id }) {
  /** @type {Map<string, string | null> | undefined} */
  let racks;

  async function load() {
    /** @type {[Rollout, Turn[]]} */
    const [rollout, turns] = await Promise.all([get(`/rollouts/${id}`), list(`/rollouts/${id}/nodes`, "nodes")]);
    racks ??= await readRacks(rollout, turns);
    return { rollout, turns, racks };
  }

  const refresh = watch(root, signal, {
    key: `rollout ${id}`,
    load,
    concerns: changesOf("rollout"),
    every: ({ rollout }) => (rollout.finished_at ? 30_000 : 5000),
    /** @returns {Child} */
    draw({ rollout, turns, racks: rackByUuid }) {
      const field = rollout.spread_by ?? RACK;
      document.title = `${rollout.name} · ironic-lite`;
      return [
        heading(rollout.name, rolloutBadge(rollout), h("div.actions", { "data-key": "actions" }, rolloutButtons(rollout, () => refresh()))),
        h("section.card", { "aria-label": "Progress" },
          progress(rollout),
          rolloutFacts(rollout, {
            "Made": [relative(rollout.created_at), rollout.created_by.user && ` by ${rollout.created_by.user}`],
            "Window opens": relative(rollout.waiting_until),
            "Likely end": relative(rollout.estimated_end),
            "Finished": relative(rollout.finished_at),
          }),
          rollout.paused_reason && (rollout.counts.failed ? problem : warning)(`Paused: ${rollout.paused_reason}`)),
        card(`Servers by ${field}`, grid(turns, (turn) => rackByUuid.get(turn.uuid) ?? null, field)),
        failures(turns.filter((turn) => turn.status === "failed")),
      ];
    },
  });
}
