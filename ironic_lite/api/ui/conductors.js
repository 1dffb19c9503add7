// The conductors, alive or not.

import { list } from "./api.js";
import { badge, h, heading, table } from "./dom.js";
import { count, relative } from "./format.js";
import { watch } from "./live.js";

/** @type {View} */
export function showConductors(root, signal) {
  const body = h("div.stack");
  root.append(heading("Conductors"), body);
  watch(body, signal, {
    key: "conductors",
    load: () => /** @type {Promise<Conductor[]>} */ (list("/conductors", "conductors", { detail: true, sort_key: "hostname" })),
    every: () => 5000,
    draw: (all) => [
      h("p.hint", `${all.filter((one) => one.alive).length} of ${count(all.length, "conductor")} alive`),
      h("div.card", table(all, {
        "Host": (one) => h("b", one.hostname),
        "State": (one) => (one.alive ? badge("active", "alive") : badge("failed", "down")),
        "Group": (one) => one.conductor_group || h("span.hint", "default"),
        "Drivers": (one) => one.drivers.join(", "),
        "Last heartbeat": (one) => relative(one.updated_at),
      })),
    ],
  });
}
