// What an operator can do to a node, or to a selection of nodes.

import { request } from "./api.js";
import { ask } from "./dialog.js";
import { button, field, h, hint, input, problem } from "./dom.js";
import { count, label } from "./format.js";
import { NodeRequests } from "./node-requests.js";
import { offeredSteps, stepPicker } from "./steps.js";

/** @typedef {(nodes: Named[], onSent: () => void) => void} Opener */

/** @type {Record<string, string>} */
const POWER_TARGETS = {
  "power on": "Power on",
  "soft power off": "Shut down: ask the operating system",
  "soft rebooting": "Restart: ask the operating system",
  "power off": "Power off: cut the power at once",
  "rebooting": "Reset: restart at once",
};

/** @param {Named[]} nodes */
const subject = (nodes) => (nodes.length === 1 ? label(nodes[0]) : count(nodes.length, "node"));
/** @param {string} target @param {object} [more] */
const provision = (target, more) => ({ method: "PUT", path: "states/provision", body: { target, ...more } });

/** @type {Opener} */
export function changePower(nodes, onSent) {
  const requests = new NodeRequests(nodes);
  const choices = Object.keys(POWER_TARGETS).map((value) => input({ type: "radio", name: "target", value }));
  ask({
    title: `Change the power of ${subject(nodes)}?`,
    verb: "Change power",
    form: choices.map((choice) => h("label.choice", choice, POWER_TARGETS[choice.value])),
    onSent,
    async propose() {
      const target = choices.find((choice) => choice.checked)?.value;
      if (target) return requests.propose(target, () => ({ method: "PUT", path: "states/power", body: { target } }));
      await requests.read();
      return { content: hint("Choose one, to see what it would do.") };
    },
  });
}

/** @type {Opener} */
export function startMaintenance(nodes, onSent) {
  const requests = new NodeRequests(nodes), reason = input();
  ask({
    title: `Put ${subject(nodes)} into maintenance?`,
    verb: "Start maintenance",
    form: [hint("No new deployment, cleaning or service can start meanwhile."), field("Reason", reason)],
    onSent,
    propose: () => requests.propose("set_maintenance", () => ({ method: "PUT", path: "maintenance", body: { reason: reason.value.trim() || null } })),
  });
}

/**
 * An action that needs nothing but a yes.
 * @param {string} name
 * @param {string} verb
 * @param {(subject: string) => string} title
 * @param {import("./node-requests.js").NodeRequest} wanted
 * @param {string} [meaning]
 * @returns {Opener}
 */
const plain = (name, verb, title, wanted, meaning) => (nodes, onSent) => {
  const requests = new NodeRequests(nodes);
  ask({ title: title(subject(nodes)), verb, form: meaning && hint(meaning), onSent, propose: () => requests.propose(name, () => wanted) });
};

export const endMaintenance = plain("clear_maintenance", "End maintenance", (what) => `Take ${what} out of maintenance?`, { method: "DELETE", path: "maintenance" });
const unhold = plain("unhold", "Unhold", (what) => `Let ${what} go on?`, provision("unhold"));
const abort = plain("abort", "Abort", (what) => `Abort the work on ${what}?`, provision("abort"), "The work stops, and counts as failed.");
const unservice = plain("unservice", "Return to instance", (what) => `Return ${what} to its instance?`, provision("unservice"),
  "No step runs. The server gets the power state that it had before the service, and the node becomes active.");

/** @type {Opener} */
function service([node], onSent) {
  const requests = new NodeRequests([node]), picker = stepPicker(`steps ${node.uuid}`);
  picker.offer(requests.read().then(() => offeredSteps(node.uuid, "service")));
  ask({
    title: `Service ${label(node)}?`,
    verb: "Run steps",
    review: "Review",
    form: picker.element,
    onSent,
    async propose() {
      const steps = picker.read();
      await requests.read();
      const verdict = requests.verdict(node, "service");
      if ("refusal" in verdict) return { content: problem(verdict.refusal) };
      /** @type {StepPreview} */
      const preview = (await request("POST", `/nodes/${node.uuid}/steps/preview`, { body: { flow: "service", steps } })).body;
      if (preview.refusal) return { content: problem(preview.refusal) };
      const withEffects = steps.map((step, index) => ({ ...step, ...preview.steps[index] }));
      const { send, ...proposal } = await requests.propose("service", () => provision("service", { service_steps: steps }), withEffects);
      return { ...proposal, send: send && (async () => {
        const outcome = await send();
        if (!outcome || "final" in outcome) picker.forget();
        return outcome;
      }) };
    },
  });
}

/**
 * A button for each action that the API offers on this node. A dialog gives the reason if the guard refuses.
 * @param {Offer} offer @param {() => void} onSent
 */
export function actionButtons({ node, actions }, onSent) {
  /** @type {[string, string, Opener][]} */
  const known = [
    ["unhold", "Unhold", unhold],
    ["unservice", "Return to instance", unservice],
    ["abort", "Abort", abort],
    ["service", "Service", service],
    ["power on", "Power", changePower],
    node.maintenance ? ["clear_maintenance", "End maintenance", endMaintenance] : ["set_maintenance", "Maintenance", startMaintenance],
  ];
  return known.map(([name, text, open]) => actions.some((action) => action.name === name) && button(text, () => open([node], onSent)));
}
