// Pre-caching: for one aggregate, how far each image has come on each host.

import { get } from "./api.js";
import { badge, card, h, hint, problem, table, update } from "./dom.js";
import { bytes, count, relative } from "./format.js";
import { keepFresh } from "./live.js";

const TONES = { queued: "idle", downloading: "busy", cached: "active", failed: "failed" };

function copy({ host, status, bytes_done: done, bytes_total: total, expires_at: expiry, error }) {
  const tone = TONES[status] ?? "held";
  return [
    h("b", host),
    badge(tone, status),
    h(`progress.${tone}`, { max: total || 1, value: status === "cached" ? total || 1 : total ? done : 0, "aria-label": host }),
    total ? (done === total ? bytes(total) : `${bytes(done)} of ${bytes(total)}`) : done > 0 && bytes(done),
    error ? h("span.bad", error) : status === "cached" && ["expires ", relative(expiry)],
  ];
}

function image([id, copies]) {
  const cached = copies.filter((one) => one.status === "cached").length;
  return card(id, hint(`Cached on ${cached} of ${count(copies.length, "host")}`),
    table(["Host", "Status", "Progress", "Size", "Note"], copies.map(copy)));
}

export function showCache(root, signal, { id }) {
  const path = `/os-aggregates/${id || "all"}`, heading = () => h("div.title", h("h1", "Image cache"));
  root.classList.add("cache");
  keepFresh(signal, async () => {
    try {
      const [{ aggregates }, { aggregate }, { images }] = await Promise.all(
        ["/os-aggregates", path, `${path}/images`].map((each) => get(each, signal)));
      update(root, heading(),
        h("div.chips", [{ id: 0, name: "all" }, ...aggregates].map((one) =>
          h("a.chip.busy", { href: `#/cache/${one.id}`, "aria-current": one.id === aggregate.id && "page" }, one.name))),
        hint(`${count(aggregate.hosts.length, "host")}${aggregate.hosts.length ? ": " : ""}${aggregate.hosts.join(", ")}`),
        images.length
          ? [...Map.groupBy(images, (one) => one.id)].map(image)
          : h("div.card.empty", hint("Nothing has been pre-cached here. Start with ", h("code", "openstack baremetal aggregate cache image"))));
      // Bytes have no events.
      return images.some((one) => ["queued", "downloading"].includes(one.status)) ? 500 : 10_000;
    } catch (error) {
      update(root, heading(), problem(error));
      return 5000;
    }
  }, (event) => event.resource === "aggregate");
}
