// Pausing, resuming, retrying and cancelling a rollout.

import { ApiError, list, orRefusal, request } from "./api.js";
import { may } from "./caller.js";
import { ask } from "./dialog.js";
import { button, h, hint, problem, warning } from "./dom.js";
import { combined, confirmation, effectWarnings } from "./effects.js";
import { capitalized, count, groupBy, label, some, stepTitle } from "./format.js";
import { rolloutFacts } from "./rollout-parts.js";

// The API retries at most so many named nodes at once.
const MOST_RETRIED = 1000;

/**
 * What the work would do to these nodes. One node is asked for each action and list of steps. Null if that cannot be told.
 * @param {Rollout} rollout @param {Turn[]} turns
 * @returns {Promise<Effects | null>}
 */
async function effectsOn(rollout, turns) {
  if (rollout.deploy) return { destroys_data: true, stops_instance: true, must_finish: false };
  /** @type {Effects[]} */
  const found = [];
  for (const [turn] of groupBy(turns, ({ action, steps }) => `${action} ${steps?.map(stepTitle)}`).values()) {
    const body = { flow: turn.action ?? "service", steps: turn.steps ?? rollout.steps };
    const reply = await orRefusal(request("POST", `/nodes/${turn.uuid}/steps/preview`, { body }));
    if (reply instanceof ApiError) return null;
    found.push(...reply.body.steps);
  }
  return combined(found);
}

/** @param {string} path @param {RolloutTarget} target @returns {Promise<import("./dialog.js").Proposal>} */
async function propose(path, target) {
  /** @type {{body: Rollout, etag: string}} */
  const { body: rollout, etag } = await request("GET", path);
  const { counts } = rollout;
  if (!rollout.targets.includes(target)) return { content: problem(`The rollout is ${rollout.state} now, and there is nothing to ${target}.`) };
  /** @param {object} more @param {string} [precondition] */
  const sender = (more, precondition) => async () => void (await request("PUT", `${path}/state`, { body: { target, ...more }, etag: precondition }));
  const running = counts.running > 0 && hint(`The work on ${count(counts.running, "running node")} goes on to its end.`);
  // Stopping is safe whatever has happened meanwhile, and must not lose a race with a busy rollout.
  if (target === "pause") return { content: [h("p", "No further node starts until the rollout is resumed."), running], send: sender({}) };
  if (target === "cancel") return { content: [h("p", "Every node that has not started is skipped. This cannot be undone."), running], isDangerous: true, send: sender({}) };

  /** @type {Turn[]} */
  const turns = await list(`${path}/nodes`, "nodes");
  const failed = turns.filter((turn) => turn.status === "failed").slice(0, MOST_RETRIED), pending = turns.filter((turn) => turn.status === "pending");
  const affected = target === "retry" ? [...failed, ...pending] : pending, effects = await effectsOn(rollout, affected);
  return {
    content: [
      rollout.paused_reason && warning(`It is paused: ${rollout.paused_reason}`),
      failed.length > 0 && h("p", target === "retry" ? "These failed nodes get another turn: " : "These nodes stay failed: ", some(failed.map(label), 40)),
      pending.length > 0 && h("p", `The rollout has ${count(pending.length, "node")} still to start.`),
      rolloutFacts(rollout),
      effectWarnings(effects, affected.some((turn) => turn.action === "service" || turn.action === "rebuild")),
    ],
    ...confirmation(effects, rollout.name),
    send: sender(target === "retry" ? { nodes: failed.map((turn) => turn.uuid) } : {}, etag),
  };
}

/** @param {Rollout} rollout @param {() => void} onSent */
export function rolloutButtons(rollout, onSent) {
  return may("rollout:update", rollout) && rollout.targets.map((target) => {
    const text = capitalized(target), verb = target === "retry" ? "Retry the failed nodes" : `${text} the rollout`;
    return button(text, () => ask({ title: `${text} ${rollout.name}?`, verb, onSent, propose: () => propose(`/rollouts/${rollout.uuid}`, target) }));
  });
}
