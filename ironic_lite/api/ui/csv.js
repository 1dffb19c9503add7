// Saving nodes as a file for a spreadsheet.

import { h } from "./dom.js";

/** @type {(keyof FleetNode)[]} */
const EXPORTED = [
  "name", "uuid", "condition", "provision_state", "power_state", "maintenance", "maintenance_reason", "failure", "last_error",
  "make", "model", "firmware.bios", "firmware.bmc", "health", "resource_class", "conductor_group", "driver", "owner", "lessee",
  "description",
];

/**
 * A spreadsheet would run a cell that begins with an equals, plus, minus or at sign as a formula.
 * @param {unknown} value
 */
function cell(value) {
  const text = String(value ?? "");
  return `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

/** @param {FleetNode[]} nodes */
export function saveCsv(nodes) {
  const lines = [EXPORTED, ...nodes.map((node) => EXPORTED.map((name) => node[name]))].map((row) => `${row.map(cell).join(",")}\r\n`);
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  h("a", { href, download: "nodes.csv" }).click();
  URL.revokeObjectURL(href);
}
