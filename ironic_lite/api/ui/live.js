// The fleet, kept current from the event feed; and polling, for what has no events.

import { list, request, unlessWithheld } from "./api.js";

const FIELDS = [
  "uuid", "name", "description", "driver", "resource_class", "conductor_group", "provision_state",
  "provision_updated_at", "power_state", "target_power_state", "maintenance", "maintenance_reason", "last_error",
];
// The feed speaks every second.
const LONGEST_SILENCE = 15_000;
// Not every change has an event: a node that leaves the caller's project has none for it.
const OLDEST_LIST = 290_000;
const OLDEST_LIST_WITHOUT_FEED = 30_000;

/** Fires "change" for `nodes`, "link" for the connection, and "event" for each notification. */
export const fleet = Object.assign(new EventTarget(), { nodes: new Map(), loaded: false });
const announce = (type, detail) => fleet.dispatchEvent(new CustomEvent(type, { detail }));

function row(node) {
  const kept = Object.fromEntries(FIELDS.map((field) => [field, node[field] ?? null]));
  kept.last_error = unlessWithheld(kept.last_error);
  return kept;
}

async function load(signal) {
  const show = (nodes) => {
    fleet.nodes = new Map(nodes.map((node) => [node.uuid, row(node)]));
    announce("change");
  };
  const showFirstPage = (nodes) => fleet.nodes.size || show(nodes);
  const nodes = await list("/nodes", "nodes", { fields: FIELDS, include_children: true }, signal, showFirstPage);
  fleet.loaded = true;
  show(nodes);
}

function apply({ event_type: type, payload }) {
  const [, resource, action, status] = type.split(".");
  const data = payload["ironic_object.data"];
  // The start or the error of an edit shows values that may never have been stored.
  if (resource === "node" && (status === "end" || /^(provision|power)_/.test(action))) {
    if (action === "delete") fleet.nodes.delete(data.uuid);
    else fleet.nodes.set(data.uuid, row(data));
    announce("change");
  }
  announce("event", { resource, node: resource === "node" ? data.uuid : data.node_uuid });
}

/** EventSource cannot send a login, so the stream is read here. It ends when the tab is hidden. */
async function* frames(cursor, signal) {
  const own = new AbortController();
  const stop = () => own.abort();
  const patiently = (promise) => {
    const timer = setTimeout(stop, LONGEST_SILENCE);
    return promise.finally(() => clearTimeout(timer));
  };
  try {
    const response = await patiently(request(`/notifications${cursor ? `?after=${cursor}` : ""}`, {
      headers: { Accept: "text/event-stream" },
      signal: AbortSignal.any([signal, own.signal]),
    }));
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    // A browser has six connections to a host, for all of its tabs.
    for (let rest = ""; !document.hidden; ) {
      const { value, done } = await patiently(reader.read()).catch(() => {
        throw new Error("The event feed broke off.");
      });
      if (done) return;
      const texts = (rest + value).split("\n\n");
      rest = texts.pop();
      for (const text of texts) {
        const [id, data] = text.split("\n");
        yield { id: id.slice("id: ".length), event: data && JSON.parse(data.slice("data: ".length)) };
      }
    }
  } finally {
    stop();
  }
}

async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

export async function follow(signal) {
  Object.assign(fleet, { nodes: new Map(), loaded: false });
  let cursor = null, loadedAt = 0, failures = 0;
  const reload = () => load(signal).then(() => (loadedAt = Date.now()));
  while (!signal.aborted) {
    if (Date.now() - loadedAt > OLDEST_LIST) cursor = null;
    try {
      let fresh = true;
      for await (const { id, event } of frames(cursor, signal)) {
        // The stream is open before the list is read, so no change falls between them.
        if (!cursor) await reload();
        if (fresh) announce("link", null);
        if (event) apply(event);
        [cursor, failures, fresh] = [id, 0, false];
      }
    } catch (error) {
      if (signal.aborted) return;
      failures += 1;
      if (error.status === 410) cursor = null;
      else announce("link", error);
      if (!cursor && Date.now() - loadedAt > OLDEST_LIST_WITHOUT_FEED) await reload().catch(() => {});
    }
    await pause(Math.min(100 * 2 ** failures, 5000));
  }
}

/**
 * Call `refresh` now, after the milliseconds that it returns, and soon after an event that `concerns` it.
 * Calls never overlap. The result asks for one more.
 */
export function keepFresh(signal, refresh, concerns = () => false) {
  let wake, again;
  const ask = () => {
    again = true;
    wake?.();
  };
  fleet.addEventListener("event", ({ detail }) => concerns(detail) && ask(), { signal });
  fleet.addEventListener("link", ({ detail: error }) => error || ask(), { signal });
  (async () => {
    while (!signal.aborted) {
      again = false;
      const interval = await refresh();
      if (!again) await new Promise((resolve) => setTimeout((wake = resolve), interval));
      await pause(150);
    }
  })();
  return ask;
}
