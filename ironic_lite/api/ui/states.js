// How a node's condition and power are shown. The API decides which condition a node is in.

import { badge, h } from "./dom.js";

/**
 * The most urgent comes first.
 * @type {Record<Condition, string>}
 */
export const CONDITIONS = {
  failed: "Failed",
  held: "Held",
  busy: "In progress",
  rescued: "Rescued",
  maintenance: "In maintenance",
  active: "Active",
  available: "Available",
  idle: "Not yet provided",
};

/** @param {BriefNode} node @param {Condition} condition */
export const stateBadge = (node, condition) => badge(condition, node.provision_state);

/** @param {BriefNode} node */
export function powerDot({ power_state: now, target_power_state: target }) {
  if (target) return h("span.dot.busy", target.replace("power", "turning"));
  return h(`span.dot.${now === "power on" ? "active" : "off"}`, now ? now.replace("power ", "") : "unknown");
}

/** @param {string | null} health */
export const healthBadge = (health) => health && badge({ OK: "active", Warning: "held", Critical: "failed" }[health] ?? "idle", health);
