// One node: why it is where it is, and how it came there.

import { actionButtons } from "./actions.js";
import { ApiError, get, list, orRefusal, request, unlessWithheld } from "./api.js";
import { may } from "./caller.js";
import { ask } from "./dialog.js";
import { badge, button, card, facts, h, heading, hint } from "./dom.js";
import { asText, label, relative } from "./format.js";
import { factTable, inventory, portTable } from "./hardware.js";
import { watch } from "./live.js";
import { readOffer } from "./node-requests.js";
import { runList, timeline } from "./runs.js";
import { powerDot, stateBadge } from "./states.js";

const FIRST_RUNS = 10;
const FIRST_EVENTS = 60;

/**
 * A part that policy withholds, or that does not exist yet, says so in its own place.
 * @template T @param {T | ApiError} reply @param {(reply: T) => Child} draw
 */
const orWhyNot = (reply, draw) => (reply instanceof ApiError ? hint(reply.message) : draw(reply));

/** @param {Offer} offer @param {Explanation | ApiError} reply */
function explanation({ node, condition, failure, instance_down: instanceDown }, reply) {
  const why = reply instanceof ApiError ? null : reply, lastError = unlessWithheld(node.last_error);
  // The likely cause ends with the errors, which get lines of their own.
  const cause = why?.likely_cause?.replace(failure ?? "", "").replace(lastError ?? "", "").trim();
  return h(`section.card.explanation.${condition}`, { "aria-label": "Explanation" },
    orWhyNot(reply, ({ summary }) => h("p.summary", summary)),
    facts({
      "Failure": failure && h("span.bad", failure),
      "Last error": lastError !== failure && lastError && h("span.bad", lastError),
      "Instance": !why && instanceDown && h("span.bad", `Down: ${instanceDown}.`),
      "Goes on": relative(why?.resumes_at ?? null),
      "Times out": relative(why?.deadline ?? null),
      "Last seen": why?.last_seen,
      [why?.deadline ? "If it lasts" : "Likely cause"]: cause,
      "Maintenance": node.maintenance && (node.maintenance_reason ?? "No reason was given."),
    }));
}

/** @param {FullNode} node */
const details = (node) => facts({
  "UUID": h("code", node.uuid),
  "Driver": node.driver,
  "Resource class": node.resource_class,
  "Conductor": unlessWithheld(node.conductor),
  "Conductor group": node.conductor_group,
  "Instance": node.instance_name ?? node.instance_uuid,
  "Image": asText(node.instance_info.image_source),
  "Owner": node.owner,
  "Lessee": node.lessee,
  "Parent": node.parent_node && h("a", { href: `#/nodes/${node.parent_node}` }, node.parent_node),
  "Traits": node.traits.join(", "),
  "Fault": node.fault,
  "Protected": node.protected && (node.protected_reason ?? "yes"),
  "Retired": node.retired && (node.retired_reason ?? "yes"),
  "Audit": may("audit:list") && h("a", { href: `#/audit?node=${node.uuid}` }, "Who has changed this node"),
});

/** @param {FullNode} node @param {() => void} onSent */
const refreshFacts = (node, onSent) => ask({
  title: `Read the facts of ${label(node)} now?`,
  verb: "Read",
  onSent,
  propose: () => ({
    content: hint("The BMC is asked. Nothing is changed on the server."),
    send: async () => void (await request("POST", `/nodes/${node.uuid}/refresh`)),
  }),
});

/** @type {View} */
export function showNode(root, signal, { id }) {
  const limits = { runs: FIRST_RUNS, history: FIRST_EVENTS };
  let uuid = "";
  /**
   * An inventory is large, and changes only with an inspection.
   * @type {{at: Time | null, reply: any} | undefined}
   */
  let inspection;

  async function load() {
    const offer = await readOffer(uuid || id), path = `/nodes/${(uuid = offer.node.uuid)}`;
    /** @type {[Explanation | ApiError, {runs: Run[], next?: string} | ApiError, {history: HistoryEntry[], next?: string} | ApiError, Facts | ApiError, Port[] | ApiError]} */
    const [why, runs, history, known, ports] = await Promise.all([
      orRefusal(get(`${path}/explanation`)),
      orRefusal(get(`${path}/runs`, { sort_dir: "desc", limit: limits.runs })),
      orRefusal(get(`${path}/history`, { detail: true, sort_dir: "desc", limit: limits.history })),
      orRefusal(get(`${path}/facts`)),
      orRefusal(list(`${path}/ports`, "ports", { detail: true })),
    ]);
    if (inspection?.at !== offer.node.inspection_finished_at) {
      inspection = { at: offer.node.inspection_finished_at, reply: await orRefusal(get(`${path}/inventory`)) };
    }
    return { offer, why, runs, history, known, ports, inspected: inspection.reply };
  }

  /** @param {"runs" | "history"} part @param {string} text */
  const more = (part, text) => h("div", button(text, () => {
    limits[part] *= 4;
    refresh();
  }));

  const refresh = watch(root, signal, {
    key: `node ${id}`,
    load,
    concerns: (changes) => changes.nodes.includes(uuid),
    // Steps, downloads and heartbeats have no events.
    every: ({ offer }) => (offer.condition === "busy" || offer.node.target_power_state ? 1000 : 10_000),
    /** @returns {Child} */
    draw({ offer, why, runs, history, known, ports, inspected }) {
      const { node } = offer;
      document.title = `${label(node)} · ironic-lite`;
      return [
        heading(label(node), stateBadge(node, offer.condition), node.maintenance && badge("maintenance", "maintenance"),
          node.protected && badge("idle", "protected"), powerDot(node),
          h("div.actions", { "data-key": "actions" }, actionButtons(offer, () => refresh()))),
        node.description && h("p.description", node.description),
        explanation(offer, why),
        h("div.columns",
          h("div",
            card("Runs", orWhyNot(runs, (page) => [runList(page.runs), page.next && more("runs", "Show older runs")])),
            card("Timeline", orWhyNot(history, (page) => [timeline(page.history), page.next && more("history", "Show older events")]))),
          h("div",
            card("Facts", orWhyNot(known, factTable),
              may("node:refresh", node) && h("div", button("Read from the BMC now", () => refreshFacts(node, refresh)))),
            card("Details", details(node)),
            card("Ports", orWhyNot(ports, portTable)),
            card("Inventory", orWhyNot(inspected, inventory)))),
      ];
    },
  });
}
