// What an operator can do to a node. Each action is confirmed in a dialog that names the node.

import { request } from "./api.js";
import { h, hint, problem } from "./dom.js";
import { allows, label } from "./states.js";
import { stepPicker } from "./steps.js";

const provision = (target, more) => ({ path: "states/provision", body: { target, ...more } });

// Each gives the dialog's `content`, and `read`, which turns the filled form into a request.
function power(node) {
  const choices = [
    ["power on", "Power on", true],
    ["soft power off", "Shut down: ask the operating system", !node.disable_power_off],
    ["soft rebooting", "Restart: ask the operating system", !node.disable_power_off],
    ["power off", "Power off: cut the power at once", !node.disable_power_off],
    ["rebooting", "Reset: restart at once", true],
  ].filter(([target, , possible]) => possible && (!node.power_state || (target === "power on") === (node.power_state !== "power on")));
  return {
    title: `Change the power of ${label(node)}?`,
    verb: "Change power",
    danger: node.power_state !== "power off",
    content: [
      node.provision_state === "active" && hint("This server is deployed, and may be in use."),
      choices.map(([value, text]) =>
        h("label.choice", h("input", { type: "radio", name: "target", value, required: true, checked: choices.length === 1 }), text)),
    ],
    read: (form) => ({ path: "states/power", body: { target: form.get("target") } }),
  };
}

const startMaintenance = (node) => ({
  title: `Put ${label(node)} into maintenance?`,
  verb: "Start maintenance",
  content: [hint("It cannot be allocated or deployed meanwhile."), h("label", "Reason", h("input", { name: "reason" }))],
  read: (form) => ({ path: "maintenance", body: { reason: form.get("reason").trim() || null } }),
});

const endMaintenance = (node) => ({
  title: `Take ${label(node)} out of maintenance?`,
  verb: "End maintenance",
  content: node.maintenance_reason && hint(`The reason for it was: ${node.maintenance_reason}`),
  read: () => ({ path: "maintenance", method: "DELETE" }),
});

function service(node) {
  const picker = stepPicker(node);
  return {
    title: `Service ${label(node)}?`,
    verb: "Run steps",
    danger: true,
    content: [node.provision_state === "service hold" && hint("These replace the steps that were still to come."), picker.element],
    read: () => provision("service", { service_steps: picker.read() }),
  };
}

const unhold = (node) => ({
  title: `Let ${label(node)} go on?`,
  verb: "Unhold",
  content: hint("The steps after the hold will run."),
  read: () => provision("unhold"),
});

const abort = (node) => ({
  title: `Abort the work on ${label(node)}?`,
  verb: "Abort",
  danger: true,
  content: hint(node.provision_state === "service failed"
    ? "The server boots its instance again if need be, and returns to active."
    : "The work stops and counts as failed. A step that must not be cut short ends first."),
  read: () => provision("abort"),
});

function ask(node, { title, verb, danger, content, read }, done) {
  const outcome = h("div");
  const confirm = h(danger ? "button.danger" : "button.primary", verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const { path, method = "PUT", body } = read(new FormData(event.target));
      confirm.disabled = true;
      await request(`/nodes/${node.uuid}/${path}`, { method, body });
      dialog.close();
    } catch (error) {
      outcome.replaceChildren(problem(error));
      confirm.disabled = false;
      cancel.focus();
    }
    done();
  }
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), content, outcome, h("div.actions", cancel, confirm)));
  document.body.append(dialog);
  dialog.showModal();
}

export function actionButtons(node, done) {
  const state = node.provision_state, steady = !node.target_power_state;
  return [
    ["Unhold", unhold, steady && allows.unhold(state)],
    ["Abort", abort, steady && allows.abort(state)],
    ["Service", service, steady && allows.service(state)],
    ["Power", power, allows.power(state)],
    node.maintenance ? ["End maintenance", endMaintenance, true] : ["Maintenance", startMaintenance, true],
  ].map(([text, action, possible]) =>
    // The id keeps a focused button from turning into another action.
    possible && h("button", { id: action.name, onclick: () => ask(node, action(node), done) }, text));
}
