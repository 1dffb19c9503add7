// What is known of a server's hardware: its BMC's facts, its ports, and the agent's inventory.

import { facts, h, hint, table } from "./dom.js";
import { asText, bytes, count, relative } from "./format.js";

/** @type {Record<string, string>} */
const FACT_TITLES = {
  make: "Make", model: "Model", serial_number: "Serial number", health: "Health", boot_mode: "Boot mode",
  secure_boot: "Secure Boot", firmware: "Firmware", bios: "BIOS settings",
};

/** @param {string} name @param {unknown} value */
function factValue(name, value) {
  if (value === null) return h("span.hint", "unknown");
  if (typeof value !== "object") return typeof value === "boolean" ? (value ? "on" : "off") : asText(value);
  const lines = Object.entries(/** @type {object} */ (value)).map(([key, each]) => h("div", `${key}: ${asText(each)}`));
  return name === "bios" ? h("details", h("summary", count(lines.length, "setting")), lines) : lines;
}

/** @param {Facts} reply */
export const factTable = ({ facts: known, bmc }) => [
  bmc.reachable === false && h("p.bad", "The BMC stopped answering ", relative(bmc.since), ". ", bmc.error),
  table(Object.entries(known), {
    Fact: ([name]) => FACT_TITLES[name] ?? name,
    Value: ([name, fact]) => [factValue(name, fact.value), fact.error && h(fact.read_at ? "div.bad" : "div.hint", fact.error)],
    Read: ([, fact]) => relative(fact.read_at) ?? h("span.hint", "never"),
  }),
];

/** @param {Port[]} ports */
export function portTable(ports) {
  if (!ports.length) return hint("This node has no ports.");
  return table(ports, {
    "MAC": (port) => h("code", port.address),
    "Network boot": (port) => (port.pxe_enabled ? "yes" : "no"),
    "Network": (port) => port.physical_network,
    "Switch port": ({ local_link_connection: link }) => words(link?.switch_info ?? link?.switch_id, link?.port_id),
  });
}

/** @param {...unknown} parts */
const words = (...parts) => parts.filter(Boolean).map(asText).join(" ");
/** @param {unknown} items @returns {any[]} */
const listed = (items) => (Array.isArray(items) ? items.map((item) => item ?? {}) : []);

/**
 * The agent's report is stored as it came, so any part may be missing or of another type.
 * @param {{inventory: any}} reply
 */
export function inventory({ inventory: found }) {
  const { system_vendor: system, cpu, memory } = found;
  return [
    facts({
      "System": words(system?.manufacturer, system?.product_name),
      "Serial number": words(system?.serial_number),
      "CPU": words(cpu?.count && `${cpu.count} ×`, cpu?.model_name, cpu?.architecture && `(${cpu.architecture})`),
      "Memory": memory?.physical_mb > 0 && bytes(memory.physical_mb * 2 ** 20),
      "BMC": words(found.bmc_address),
    }),
    table(listed(found.disks), {
      Disk: (disk) => words(disk.name),
      Size: (disk) => disk.size > 0 && bytes(disk.size),
      Model: (disk) => words(disk.model),
      Serial: (disk) => words(disk.serial),
    }),
    table(listed(found.interfaces), {
      NIC: (nic) => words(nic.name),
      MAC: (nic) => words(nic.mac_address),
      Address: (nic) => words(nic.ipv4_address ?? nic.ipv6_address),
      Link: (nic) => (typeof nic.has_carrier === "boolean" ? (nic.has_carrier ? "up" : "down") : "unknown"),
    }),
  ];
}
