// One node: why it is where it is, and how it came there.

import { actionButtons } from "./actions.js";
import { get, list, unlessWithheld } from "./api.js";
import { badge, card, facts, h, hint, problem, table, update } from "./dom.js";
import { bytes, duration, relative } from "./format.js";
import { keepFresh } from "./live.js";
import { groupOf, label, powerDot, stateBadge } from "./states.js";

// A part that policy withholds, or that does not exist yet, says so in its own place.
const orWhyNot = (reply, draw) => (reply instanceof Error ? hint(reply.message) : draw(reply));

function explanation(node, reply) {
  const error = unlessWithheld(node.last_error);
  // The likely cause ends with the error, which gets a line of its own.
  const cause = reply.likely_cause?.replace(error ?? "", "").trim();
  const tone = error ? "failed" : groupOf(node.provision_state);
  return h(`section.card.explanation.${tone}`, { "aria-label": "Explanation" },
    orWhyNot(reply, () => h("p.summary", reply.summary)),
    facts({
      "Error": error && h("span.bad", error),
      "Times out": relative(reply.deadline),
      "Last seen": reply.last_seen,
      [reply.deadline ? "If it lasts" : "Likely cause"]: cause,
      "Maintenance": !reply.summary && node.maintenance_reason,
      "Verbs": reply.verbs?.length > 0 && reply.verbs.map((verb) => [h("code", verb), " "]),
    }));
}

function steps({ driver_internal_info: info, ...node }) {
  const flow = ["deploy", "clean", "service"].find((name) => info[`${name}_steps`]?.length);
  if (!flow) return null;
  const at = info[`${flow}_step_index`], all = info[`${flow}_steps`], tone = groupOf(node.provision_state);
  return card("Steps",
    hint(`${flow[0].toUpperCase()}${flow.slice(1)}: ${at} of ${all.length} done`),
    h("ol.steps", all.map((step, index) =>
      h(`li.${index < at ? "done" : index === at ? tone : "to-come"}`, { "aria-current": index === at && "step" },
        h("span", `${step.interface}.${step.step}`),
        Object.keys(step.args ?? {}).length > 0 && h("code", JSON.stringify(step.args)),
        step.in_band && h("small", "in the agent")))));
}

function timeline(history) {
  // Each step of the agent brings a pair of these, which would bury the rest.
  const entries = history.filter((entry) => !/^[^:]* -> [^:]* \((wait|resume)\)$/.test(entry.event));
  if (!entries.length) return hint("Nothing has happened yet.");
  const day = (entry) => entry && new Date(entry.created_at).toLocaleDateString([], { dateStyle: "medium" });
  return h("ol.timeline", entries.map((entry, index) => {
    const tone = { ERROR: "failed", WARNING: "held" }[entry.severity] ?? (entry.event_type === "provisioning" ? "busy" : "idle");
    const by = [entry.event_type, entry.conductor && `on ${entry.conductor}`, entry.user && `by ${entry.user}`];
    return [
      day(entry) !== day(entries[index - 1]) && h("li.day", day(entry)),
      h(`li.${tone}`, { title: by.filter(Boolean).join(" ") },
        h("time", { datetime: entry.created_at }, new Date(entry.created_at).toLocaleTimeString("en-GB")),
        h("span", entry.event_type === "provisioning" ? entry.event.replace(" -> ", " → ") : entry.event),
        entry.duration_seconds > 0 && h("small", entry.event_type === "provisioning" && "after ", duration(entry.duration_seconds))),
    ];
  }));
}

const overview = (node) => facts({
  "UUID": h("code", node.uuid),
  "Driver": node.driver,
  "Resource class": node.resource_class,
  "Conductor": unlessWithheld(node.conductor),
  "Conductor group": node.conductor_group,
  "Instance": node.instance_name ?? node.instance_uuid,
  "Image": node.instance_info.image_source && String(node.instance_info.image_source),
  "Owner": node.owner,
  "Lessee": node.lessee,
  "Parent": node.parent_node && h("a", { href: `#/nodes/${node.parent_node}` }, node.parent_node),
  "Traits": node.traits.join(", "),
  "Health": node.health,
  "Fault": node.fault,
  "Protected": node.protected && (node.protected_reason ?? "yes"),
  "Retired": node.retired && (node.retired_reason ?? "yes"),
});

// The agent's report is stored as it came, so any part may be missing or of another type.
function inventory({ inventory: found }) {
  const words = (...parts) => parts.filter(Boolean).join(" ");
  const each = (items, cells) => (Array.isArray(items) ? items.map((item) => cells(item ?? {}).map((cell) => words(cell))) : []);
  const { system_vendor: system, cpu, memory } = found;
  return [
    facts({
      "System": words(system?.manufacturer, system?.product_name),
      "Serial number": words(system?.serial_number),
      "CPU": words(cpu?.count && `${cpu.count} ×`, cpu?.model_name, cpu?.architecture && `(${cpu.architecture})`),
      "Memory": memory?.physical_mb > 0 && bytes(memory.physical_mb * 2 ** 20),
      "BMC": words(found.bmc_address),
    }),
    table(["Disk", "Size", "Model", "Serial"], each(found.disks, (disk) => [disk.name, disk.size && bytes(disk.size), disk.model, disk.serial])),
    table(["NIC", "MAC", "Address", "Link"], each(found.interfaces, (nic) =>
      [nic.name, nic.mac_address, nic.ipv4_address ?? nic.ipv6_address, nic.has_carrier ? "up" : "down"])),
  ];
}

function ports(found) {
  if (!found.length) return hint("This node has no ports.");
  return table(["MAC", "Network boot", "Network", "Switch port"], found.map(({ local_link_connection: link, ...port }) =>
    [h("code", port.address), port.pxe_enabled ? "yes" : "no", port.physical_network,
     [link?.switch_info ?? link?.switch_id, link?.port_id].filter(Boolean).join(" ")]));
}

export function showNode(root, signal, { id }) {
  const path = `/nodes/${id}`;
  let hardware, inspectedAt;
  const refreshNow = keepFresh(signal, refresh, (event) => event.node === root.dataset.uuid);

  async function refresh() {
    const [node, why, history, found] = await Promise.all([
      get(path, signal),
      get(`${path}/explanation`, signal),
      list(`${path}/history`, "history", { detail: true, sort_dir: "desc" }, signal),
      list(`${path}/ports`, "ports", { detail: true }, signal),
    ].map((reply) => reply.catch((error) => error)));
    if (node instanceof Error) {
      // In an outage the page stays, below the notice that says so.
      if (node.status < 500 || !root.hasChildNodes()) update(root, problem(node));
      return 5000;
    }
    if (inspectedAt !== node.inspection_finished_at) {
      hardware = await get(`${path}/inventory`, signal).catch((error) => error);
      if (!(hardware instanceof Error) || hardware.status < 500) inspectedAt = node.inspection_finished_at;
    }
    if (signal.aborted) return 0;
    root.dataset.uuid = node.uuid;
    document.title = `${label(node)} · ironic-lite`;
    update(root,
      h("div.title", h("h1", label(node)), stateBadge(node), node.maintenance && badge("maintenance", "maintenance"),
        powerDot(node), h("div.actions", actionButtons(node, refreshNow))),
      node.description && h("p.description", node.description),
      explanation(node, why),
      h("div.columns",
        h("div", steps(node), card("Timeline", orWhyNot(history, timeline))),
        h("div", card("Details", overview(node)), card("Ports", orWhyNot(found, ports)),
          card("Inventory", orWhyNot(hardware, inventory)))));
    // Steps, downloads and heartbeats have no events.
    return groupOf(node.provision_state) === "busy" || node.target_power_state ? 1000 : 10_000;
  }
}
