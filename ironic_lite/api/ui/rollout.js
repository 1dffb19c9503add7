// One rollout, as a grid of its servers by rack.

import { expected, get, list, listAmong } from "./api.js";
import { tell } from "./dialog.js";
import { badge, card, facts, h, heading, hint, problem, table, update, warning } from "./dom.js";
import { asText, count, duration, label, relative, secondsBetween } from "./format.js";
import { changesOf, watch } from "./live.js";
import { rolloutButtons } from "./rollout-controls.js";
import { MOST_NAMED, RolloutGrid } from "./rollout-grid.js";
import { progress, rolloutBadge, rolloutFacts, TURN_TONES } from "./rollout-parts.js";
import { runSteps } from "./runs.js";

// For a rollout that is not spread by a field of its own.
const RACK = "extra.rack";
const LISTED_FAILURES = 20;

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

/** @param {Turn[]} failed */
const failures = (failed) => failed.length > 0 && card("Failures",
  table(failed.slice(0, LISTED_FAILURES), {
    Node: (turn) => h("a", { href: `#/nodes/${turn.uuid}` }, label(turn)),
    Cause: (turn) => h("span.bad", turn.reason),
  }, (turn) => turn.uuid),
  failed.length > LISTED_FAILURES && hint(`The grid has ${count(failed.length - LISTED_FAILURES, "more failure")}.`));

/** @param {Rollout} rollout @param {Promise<Turn[]>} reading @returns {Promise<import("./rollout-grid.js").Racks>} */
async function readRacks(rollout, reading) {
  if (rollout.spread_by) return { field: rollout.spread_by, byUuid: new Map((await reading).map((turn) => [turn.uuid, turn.spread_value])) };
  const fields = `uuid,${RACK}`, [turns, selected] = await Promise.all([reading, list("/fleet/nodes", "nodes", { where: rollout.where, fields })]);
  // The work may have taken a node out of the rollout's selector.
  const found = new Set(selected.map((node) => node.uuid)), others = turns.map((turn) => turn.uuid).filter((uuid) => !found.has(uuid));
  const nodes = [...selected, ...(await listAmong("/fleet/nodes", others, { fields }))];
  return { field: RACK, byUuid: new Map(nodes.map((node) => [node.uuid, node[RACK] === null ? null : asText(node[RACK])])) };
}

/** @param {Rollout} rollout @param {() => void} onSent */
const summary = (rollout, onSent) => [
  heading(rollout.name, rolloutBadge(rollout), h("div.actions", { "data-key": "actions" }, rolloutButtons(rollout, onSent))),
  h("section.card", { "aria-label": "Progress" },
    progress(rollout),
    rolloutFacts(rollout, {
      "Made": [relative(rollout.created_at), rollout.created_by.user && ` by ${rollout.created_by.user}`],
      "Likely end": relative(rollout.estimated_end),
      "Finished": relative(rollout.finished_at),
    }),
    rollout.paused_reason && (rollout.counts.failed ? problem : warning)(`Paused: ${rollout.paused_reason}`)),
];

/** @type {View} */
export function showRollout(root, signal, { id }) {
  const grid = new RolloutGrid(showTurn);
  /**
   * A rollout keeps its servers, so their racks are read once. Its name may pass to another rollout.
   * @type {{uuid: string, racks: import("./rollout-grid.js").Racks} | undefined}
   */
  let known;

  async function load() {
    /** @type {Rollout} */
    const rollout = await get(`/rollouts/${id}`);
    // A large rollout can be paused before all its servers have been read.
    if (!grid.racks) update(root, summary(rollout, () => refresh()), hint(`Loading ${count(rollout.total, "server")}…`));
    /** @type {Promise<Turn[]>} */
    const reading = list(`/rollouts/${rollout.uuid}/nodes`, "nodes");
    if (known?.uuid !== rollout.uuid) known = { uuid: rollout.uuid, racks: await readRacks(rollout, reading) };
    return { rollout, turns: await reading, racks: known.racks };
  }

  const refresh = watch(root, signal, {
    key: `rollout ${id}`,
    load,
    concerns: changesOf("rollout"),
    every: ({ rollout }) => (rollout.finished_at ? 30_000 : 5000),
    /** @returns {Child} */
    draw({ rollout, turns, racks }) {
      document.title = `${rollout.name} · ironic-lite`;
      const servers = grid.show(turns, racks), failed = failures(turns.filter((turn) => turn.status === "failed"));
      // Below a large grid, nobody would find the failures.
      return [summary(rollout, () => refresh()), turns.length > MOST_NAMED ? [failed, servers] : [servers, failed]];
    },
  });
}
