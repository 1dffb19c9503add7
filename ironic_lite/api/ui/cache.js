// Pre-caching: for one aggregate, how far each image has come on each host.

import { get } from "./api.js";
import { badge, h, heading, hint, table } from "./dom.js";
import { bytes, count, relative, some } from "./format.js";
import { changesOf, watch } from "./live.js";

/** @type {Record<string, string>} */
const TONES = { "queued": "idle", "downloading": "busy", "cached": "active", "failed": "failed", "not asked for": "idle" };

/** @param {CachedCopy} copy */
function progress({ host, status, bytes_done: done, bytes_total: total }) {
  if (status === "cached") return bytes(done);
  return status === "downloading" && [
    h("progress.busy", { max: total ?? 1, value: total && done, "aria-label": host }),
    total ? `${bytes(done)} of ${bytes(total)}` : bytes(done),
  ];
}

/** @param {CachedImage} image @param {CachedImage[]} all @param {number} hosts */
function imageCard(image, all, hosts) {
  const absent = image.hosts_not_asked.map((host) => ({ host, status: "not asked for", bytes_done: 0, bytes_total: null, expires_at: null, error: null }));
  const hasNamesake = all.some((other) => other !== image && other.id === image.id);
  return h("section.card", { "aria-label": hasNamesake ? `${image.id}, asked for at ${image.requested_at}` : image.id },
    h("h2", image.id),
    hint(`Cached on ${image.cached} of ${count(hosts, "host")}. Asked for `, relative(image.requested_at), ".",
      hasNamesake && " Another image has the same URL with another query or login, which are not shown."),
    table([...image.copies, ...absent], {
      Host: (copy) => h("b", copy.host),
      Status: (copy) => badge(TONES[copy.status] ?? "held", copy.status),
      Size: progress,
      Note: (copy) => (copy.error ? h("span.bad", copy.error) : copy.status === "cached" && ["expires ", relative(copy.expires_at)]),
    }));
}

/** @type {View} */
export function showCache(root, signal, { id }) {
  const body = h("div.stack.cache"), chosen = id || "0";
  root.append(heading("Image cache"), body);
  watch(body, signal, {
    key: `cache ${chosen}`,
    /** @returns {Promise<{aggregates: {id: number, name: string}[], hosts: string[], images: CachedImage[]}>} */
    load: async () => ({ ...(await get("/os-aggregates")), ...(await get(`/os-aggregates/${chosen}/coverage`)) }),
    concerns: changesOf("aggregate"),
    // Bytes have no events.
    every: ({ images }) => (images.some((image) => image.unfinished) ? 1000 : 5000),
    draw: ({ aggregates, hosts, images }) => [
      h("div.chips", [{ id: 0, name: "all" }, ...aggregates].map((one) =>
        h("a.chip.busy", { href: `#/cache/${one.id}`, "aria-current": [String(one.id), one.name].includes(chosen) && "page" }, one.name))),
      hint(count(hosts.length, "host"), hosts.length > 0 && `: ${some(hosts, 20)}`),
      images.map((image) => imageCard(image, images, hosts.length)),
      !images.length && h("div.card.empty", hint("Nothing has been pre-cached here. Start with ", h("code", "openstack baremetal aggregate cache image"))),
    ],
  });
}
