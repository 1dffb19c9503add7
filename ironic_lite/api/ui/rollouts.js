// The list of rollouts.

import { get, list } from "./api.js";
import { may } from "./caller.js";
import { button, h, heading, hint, table } from "./dom.js";
import { relative } from "./format.js";
import { changesOf, watch } from "./live.js";
import { newRollout } from "./rollout-form.js";
import { progress, rolloutBadge, workSummary } from "./rollout-parts.js";

const NEWEST = 100;

/**
 * The newest ones, and all that are running or paused.
 * @returns {Promise<Rollout[]>}
 */
export async function readRollouts() {
  const { rollouts, next } = await get("/rollouts", { sort_dir: "desc", limit: NEWEST });
  const unfinished = next ? await Promise.all(["running", "paused"].map((state) => list("/rollouts", "rollouts", { state }))) : [];
  return [...new Map([...rollouts, ...unfinished.flat()].map((rollout) => [rollout.uuid, rollout])).values()];
}

/** @param {Rollout[]} rollouts */
export const rolloutTable = (rollouts) => table(rollouts, {
  Name: (rollout) => h("a", { href: `#/rollouts/${rollout.uuid}` }, rollout.name),
  State: rolloutBadge,
  Progress: progress,
  Work: workSummary,
  Made: (rollout) => [relative(rollout.created_at), rollout.created_by.user && ` by ${rollout.created_by.user}`],
}, (rollout) => rollout.uuid);

/** @type {View} */
export function showRollouts(root, signal) {
  const body = h("div.card");
  root.append(heading("Rollouts", may("rollout:create") && h("div.actions", button("New rollout", () => newRollout({})))), body);
  watch(body, signal, {
    key: "rollouts",
    load: readRollouts,
    concerns: changesOf("rollout"),
    every: () => 15_000,
    draw: (rollouts) => (rollouts.length ? rolloutTable(rollouts) : hint("There are no rollouts yet. Select nodes in the fleet, and press Roll out.")),
  });
}
