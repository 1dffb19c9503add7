// What provision states mean to an operator, and what they allow. A test holds this to the service's own table.

import { badge, h } from "./dom.js";

export const GROUPS = {
  active: "Active",
  available: "Available",
  busy: "In progress",
  held: "Held",
  failed: "Failed",
  idle: "Not yet provided",
};

const isRunning = (state) => state.endsWith("ing");

export function groupOf(state) {
  if (state === "active" || state === "available") return state;
  if (state === "error" || state.endsWith("failed")) return "failed";
  if (state === "rescue" || state.endsWith("hold")) return "held";
  return isRunning(state) || state.includes("wait") ? "busy" : "idle";
}

export const allows = {
  service: (state) => ["active", "service hold", "service failed"].includes(state),
  unhold: (state) => state.endsWith("hold"),
  abort: (state) => /wait|hold|service failed/.test(state),
  power: (state) => !isRunning(state) && state !== "clean wait",
};

export const label = (node) => node.name ?? node.uuid;
export const stateBadge = (node) => badge(groupOf(node.provision_state), node.provision_state);

export function powerDot({ power_state: now, target_power_state: target }) {
  const word = (state) => state.replace("power ", "");
  if (target) return h("span.dot.busy", `turning ${word(target)}`);
  return h(`span.dot.${now === "power on" ? "active" : "off"}`, now ? word(now) : "unknown");
}
