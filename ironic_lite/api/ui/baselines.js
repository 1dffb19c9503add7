// Baselines, the drift of servers from one, and the rollout that mends it.

import { get, list, request, withQuery } from "./api.js";
import { editBaseline } from "./baseline-form.js";
import { may } from "./caller.js";
import { badge, button, card, facts, h, heading, hint, table } from "./dom.js";
import { asText, capitalized, count, label, number, relative } from "./format.js";
import { changesOf, watch } from "./live.js";
import { askToDelete } from "./records.js";
import { newRollout } from "./rollout-form.js";
import { readRollouts, rolloutTable } from "./rollouts.js";

const LISTED_NODES = 200;
/** @type {Record<DriftStatus, string>} */
const TONES = { different: "held", unknown: "idle", matching: "active" };
const STATUSES = /** @type {DriftStatus[]} */ (Object.keys(TONES));

/** @param {Baseline} baseline */
const selection = ({ where }) => h("a", { href: `#${withQuery("/", { where })}` }, h("code", where));

/** @type {View} */
export function showBaselines(root, signal) {
  const body = h("div.card");
  root.append(heading("Baselines", may("baseline:create") && h("div.actions", button("New baseline", () => editBaseline(null)))), body);
  watch(body, signal, {
    key: "baselines",
    async load() {
      /** @type {{baseline: Baseline, drift: Drift}[]} */
      const rows = [];
      // One at a time, because each compares all its nodes.
      for (const baseline of await list("/baselines", "baselines", { sort_key: "name" })) {
        rows.push({ baseline, drift: await get(`/baselines/${baseline.uuid}/drift`, { limit: 1 }) });
      }
      return rows;
    },
    concerns: changesOf("baseline", "rollout"),
    every: () => 30_000,
    draw: (rows) => (rows.length ? table(rows, {
      Name: ({ baseline }) => h("a", { href: `#/baselines/${baseline.uuid}` }, baseline.name),
      Nodes: ({ baseline }) => selection(baseline),
      Drift: ({ drift }) => h("div.legend", STATUSES.map((status) => h(`span.dot.${TONES[status]}`, `${number(drift.counts[status])} ${status}`))),
      Description: ({ baseline }) => baseline.description,
    }, ({ baseline }) => baseline.uuid) : hint("There are no baselines yet. One says which firmware and BIOS settings some servers should have.")),
  });
}

/** @param {Drift} drift @param {DriftStatus} status */
const driftTable = ({ nodes, counts }, status) => [
  nodes.length ? table(nodes, {
    "Node": (node) => h("a", { href: `#/nodes/${node.uuid}` }, label(node)),
    "Status": (node) => badge(TONES[node.status], node.status),
    "Difference": (node) => [
      node.differences.map(({ field, found, wanted }) => h("div", `${field} is ${asText(found)}, and should be ${asText(wanted)}`)),
      node.reason && hint(node.reason),
    ],
    "Read": (node) => relative(node.read_at),
  }, (node) => node.uuid) : hint(`No node is ${status}.`),
  counts[status] > nodes.length && hint(`These are the first of ${count(counts[status], "node")}.`),
];

/** @type {View} */
export function showBaseline(root, signal, { id, query }) {
  const path = `/baselines/${id}`, status = STATUSES.find((each) => each === query.get("status")) ?? "different";
  const refresh = watch(root, signal, {
    key: `baseline ${id} ${status}`,
    /** @returns {Promise<{baseline: Baseline, etag: string, drift: Drift, rollouts: Rollout[]}>} */
    async load() {
      const [{ body: baseline, etag }, drift, rollouts] = await Promise.all([
        request("GET", path), get(`${path}/drift`, { status, limit: LISTED_NODES }), may("rollout:list") ? readRollouts() : []]);
      return { baseline, etag, drift, rollouts: rollouts.filter((rollout) => rollout.baseline === baseline.name) };
    },
    concerns: changesOf("baseline", "rollout"),
    every: () => 15_000,
    /** @returns {Child} */
    draw: ({ baseline, etag, drift, rollouts }) => [
      heading(baseline.name, h("div.actions",
        may("rollout:create") && may("baseline:use", baseline) && button("Mend the drift", () => newRollout({ baseline: baseline.name }), { class: "primary" }),
        may("baseline:update", baseline) && button("Edit", () => editBaseline({ baseline, etag }, () => refresh())),
        may("baseline:delete", baseline) && button("Delete", () => askToDelete("baseline", path,
          (found) => `${found.name} is deleted. No server changes, and its rollouts keep their own copy.`, () => (location.hash = "/baselines"))))),
      card("Wanted", facts({
        Description: baseline.description,
        Nodes: selection(baseline),
        Firmware: baseline.firmware.length > 0 && baseline.firmware.map((image) => h("div", `${image.component} ${image.version} `, h("small", image.url))),
        BIOS: Object.keys(baseline.bios).length > 0 && Object.entries(baseline.bios).map(([name, value]) => h("div", `${name}: ${value}`)),
      })),
      card("Drift",
        h("div.chips", STATUSES.map((each) =>
          h(`a.chip.${TONES[each]}`, { href: `#${path}?status=${each}`, "aria-current": each === status && "page" }, capitalized(each), " ", h("b", number(drift.counts[each]))))),
        driftTable(drift, status)),
      rollouts.length > 0 && card("Rollouts of this baseline", rolloutTable(rollouts)),
    ],
  });
}
