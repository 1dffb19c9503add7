// What a rollout's plan, its list entry and its own page all show.

import { badge, facts, h } from "./dom.js";
import { stepList } from "./effects.js";
import { count, number, relative, stepTitle } from "./format.js";

/**
 * The tone of each status, in the order in which a rollout's bar has them.
 * @type {Record<TurnStatus, string>}
 */
export const TURN_TONES = { succeeded: "active", failed: "failed", running: "busy", skipped: "held", pending: "idle" };
const STATUSES = /** @type {TurnStatus[]} */ (Object.keys(TURN_TONES));

/**
 * One that is done may have left failed nodes, and one that is running may only be waiting.
 * @param {Rollout} rollout
 */
export function rolloutBadge({ state, counts, waiting_until: opens }) {
  if (state === "running" && opens && !counts.running) return badge("idle", "waiting for its window");
  if (state === "done" && counts.failed) return badge("failed", `done, ${number(counts.failed)} failed`);
  return badge({ running: "busy", paused: "held", done: "active", cancelled: "idle" }[state], state);
}

/** @param {Rollout} rollout */
export const progress = ({ counts }) => [
  h("div.bar", STATUSES.map((status) => counts[status] > 0 && h(`span.${TURN_TONES[status]}`, { style: `flex-grow: ${counts[status]}` }))),
  h("div.legend", STATUSES.map((status) => counts[status] > 0 && h(`span.dot.${TURN_TONES[status]}`, `${number(counts[status])} ${status}`))),
];

/** @param {Rollout} rollout */
export function workSummary({ baseline, runbook, deploy, steps }) {
  if (deploy) return `${deploy.rebuild ? "Deploy or rebuild" : "Deploy"} with ${deploy.image}`;
  if (baseline) return `The baseline ${baseline}`;
  return runbook ? `The runbook ${runbook}` : (steps ?? []).map(stepTitle).join(", ");
}

/** @param {Rollout} rollout @param {Record<string, Child>} [more] */
export function rolloutFacts(rollout, more) {
  const { max_parallel: parallel, spread_by: spreadBy, canary, max_failures: failures, window } = rollout;
  return facts({
    "Work": rollout.steps ? [rollout.runbook && workSummary(rollout), stepList(rollout.steps)] : workSummary(rollout),
    "Nodes": h("code", rollout.where),
    "Pace": [
      `${count(parallel, "node")} at a time`,
      spreadBy && `, at most ${rollout.spread_limit} for each ${spreadBy}`,
      canary > 0 && `, after ${count(canary, "canary node")}`,
      `. It pauses at ${failures ? `more than ${count(failures, "failure")}` : "the first failure"}.`,
    ],
    "Window": window && [window.days.join(", "), window.hours, window.timezone].filter(Boolean).join(" "),
    "Window opens": relative(rollout.waiting_until),
    ...more,
  });
}
