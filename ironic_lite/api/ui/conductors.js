import { list } from "./api.js";
import { badge, h, problem, table, update } from "./dom.js";
import { count, relative } from "./format.js";
import { keepFresh } from "./live.js";

export function showConductors(root, signal) {
  const draw = (...content) => update(root, h("div.title", h("h1", "Conductors"), content.shift()), content);
  keepFresh(signal, async () => {
    try {
      const all = await list("/conductors", "conductors", { detail: true, sort_key: "hostname" }, signal);
      draw(h("span.hint", `${all.filter((one) => one.alive).length} of ${count(all.length, "conductor")} alive`),
        h("section.card", table(["Host", "State", "Group", "Drivers", "Last heartbeat", "Registered"], all.map((one) => [
          h("b", one.hostname),
          one.alive ? badge("active", "alive") : badge("failed", "down"),
          one.conductor_group || h("span.hint", "default"),
          one.drivers.join(", "),
          relative(one.updated_at),
          relative(one.created_at),
        ]))));
    } catch (error) {
      draw(null, problem(error));
    }
    return 5000;
  });
}
