// A node's runs, as timelines of their steps; and its history.

import { badge, h, hint } from "./dom.js";
import { stepArguments } from "./effects.js";
import { capitalized, day, duration, relative, secondsBetween, stepTitle, timeOfDay } from "./format.js";

/**
 * The tone and the word of each status.
 * @type {Record<RunStep["status"], [string, string]>}
 */
const STATUSES = {
  pending: ["idle", "to come"],
  running: ["busy", "running"],
  waiting: ["busy", "in progress"],
  succeeded: ["active", "done"],
  failed: ["failed", "failed"],
  aborted: ["failed", "aborted"],
  skipped: ["idle", "never ran"],
};

/**
 * Each step's bar stands where the step fell in the run's time.
 * @param {Run} run
 */
export function runSteps(run) {
  const whole = secondsBetween(run.created_at, run.finished_at) || 1;
  /** @param {number} seconds */
  const share = (seconds) => `${Math.min((100 * seconds) / whole, 100).toFixed(1)}%`;
  return run.steps.length > 0 && h("ol.steps", run.steps.map((step) => {
    const [tone, word] = STATUSES[step.status], began = step.started_at;
    const seconds = began ? secondsBetween(began, step.finished_at ?? run.finished_at) : 0;
    return h(`li.${tone}`, { "aria-current": tone === "busy" && "step" },
      h("span.name", stepTitle(step), " ", stepArguments(step)),
      " ", h("span.dot", word),
      h("small", began && `${timeOfDay(began)}, ${duration(seconds)}`),
      h("span.track", began && h("span", { style: `margin-left: ${share(secondsBetween(run.created_at, began))}; width: ${share(seconds)}` })));
  }));
}

/**
 * The newest run that has steps or an error is unfolded.
 * @param {Run[]} runs
 */
export function runList(runs) {
  const unfolded = runs.find((run) => run.steps.length || run.error);
  if (!runs.length) return hint("Nothing has been asked of this node yet.");
  return runs.map((run) =>
    h("details.run", { "data-key": `${run.uuid} ${run === unfolded}`, open: run === unfolded },
      h("summary",
        h("b", capitalized(run.summary ?? run.flow)), " ",
        badge(run.result ? (run.result === "succeeded" ? "active" : "failed") : "busy", run.result ?? "unfinished"), " ",
        h("small", relative(run.created_at), `, for ${duration(secondsBetween(run.created_at, run.finished_at))}`)),
      hint(`Asked for on ${day(run.created_at)} at ${timeOfDay(run.created_at)}`, run.requested_by.user && ` by ${run.requested_by.user}`, "."),
      run.error && h("p.bad", run.error),
      run.waiting_for && hint(`Waiting for ${run.waiting_for.reason}.`),
      runSteps(run)));
}

/** @param {HistoryEntry[]} history newest first */
export function timeline(history) {
  // Each step of the agent brings a pair of these, which would bury the rest.
  const entries = history.filter((entry) => !/^[^:]* -> [^:]* \((wait|resume)\)$/.test(entry.event));
  if (!entries.length) return hint("Nothing has happened yet.");
  return h("ol.timeline", entries.map((entry, index) => {
    const isTransition = entry.event_type === "provisioning";
    const tone = { ERROR: "failed", WARNING: "held" }[entry.severity] ?? (isTransition ? "busy" : "idle");
    return [
      (index === 0 || day(entry.created_at) !== day(entries[index - 1].created_at)) && h("li.day", day(entry.created_at)),
      h(`li.${tone}`,
        h("time", { datetime: entry.created_at }, timeOfDay(entry.created_at)),
        h("span", isTransition ? entry.event.replace(" -> ", " → ") : entry.event),
        h("small", entry.user)),
    ];
  }));
}
