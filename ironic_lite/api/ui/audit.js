// The audit trail, newest first.

import { get, queryOf, withQuery } from "./api.js";
import { badge, h, heading, hint, input, table, warning } from "./dom.js";
import { day, timeOfDay } from "./format.js";
import { watch } from "./live.js";

const PAGE = 100;

/** @param {AuditRecord} record */
function requestCell({ method, path, body, changes }) {
  const line = h("code", `${method} ${path}`), parts = Object.entries({ body, changes }).filter(([, part]) => part && Object.keys(part).length);
  return parts.length ? h("details", h("summary", line), h("pre", JSON.stringify(Object.fromEntries(parts), null, 2))) : line;
}

/** @type {View} */
export function showAudit(root, signal, { query }) {
  const [node, user] = ["Node", "User"].map((name) => input({ "aria-label": name, placeholder: name, value: query.get(name.toLowerCase()) }));
  const wanted = Object.fromEntries(["node", "user", "marker"].map((name) => [name, query.get(name)])), body = h("div.card");
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    location.hash = withQuery("/audit", { node: node.value.trim(), user: user.value.trim() });
  }
  root.append(heading("Audit"), h("form.selecting", { onsubmit }, node, user, h("button", "Apply")), body);
  watch(body, signal, {
    key: `audit ${query}`,
    load: () => /** @type {Promise<{records: AuditRecord[], recording: boolean, next?: string}>} */ (get("/audit", { ...wanted, sort_dir: "desc", limit: PAGE })),
    every: () => 5000,
    draw: ({ records, recording, next }) => [
      !recording && warning("Requests are not being recorded now."),
      records.length ? table(records, {
        Time: (record) => h("time", { datetime: record.time }, `${day(record.time)} ${timeOfDay(record.time)}`),
        Who: (record) => [record.user_name ?? record.user, " ", h("small", record.address)],
        Node: (record) => record.node_uuid && h("a", { href: `#/nodes/${record.node_uuid}` }, record.node_name ?? record.node_uuid),
        Request: requestCell,
        Status: (record) => badge(record.status < 400 ? "active" : "failed", String(record.status)),
      }, (record) => record.uuid) : hint("No record matches."),
      next && h("a", { href: `#${withQuery("/audit", { ...wanted, marker: queryOf(next).marker })}` }, "Older records"),
    ],
  });
}
