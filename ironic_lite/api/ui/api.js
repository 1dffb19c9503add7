// The public API, with the login that the user gave.

const ROOT = new URL("../v1", location.href);
const STORED = "ironic-lite login";

/** Fires "needed", with `detail.basic`, when the API answers 401. */
export const login = Object.assign(new EventTarget(), {
  headers: () => JSON.parse(sessionStorage.getItem(STORED)),
  keep: (headers) => sessionStorage.setItem(STORED, JSON.stringify(headers)),
  forget: () => sessionStorage.removeItem(STORED),
});

export async function request(path, { method, body, headers, signal } = {}) {
  const response = await fetch(ROOT + path, {
    method,
    signal,
    body: body && JSON.stringify(body),
    // The browser then neither asks for a password nor remembers one, so no other site can borrow it.
    credentials: "omit",
    cache: "no-store",
    headers: {
      "X-OpenStack-Ironic-API-Version": "1.115",
      ...(body && { "Content-Type": "application/json" }),
      ...login.headers(),
      ...headers,
    },
  }).catch(() => {
    throw new Error("The API does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    const basic = /^basic/i.test(response.headers.get("WWW-Authenticate"));
    login.dispatchEvent(new CustomEvent("needed", { detail: { basic } }));
  }
  const message = await response.json()
    .then((reply) => JSON.parse(reply.error_message).faultstring)
    .catch(() => `The API answered with status ${response.status}.`);
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (path, signal) => (await request(path, { signal })).json();

/** Every item of a list. `onPage` gets the items so far. */
export async function list(path, key, query, signal, onPage) {
  const items = [];
  for (let search = `?${new URLSearchParams(query)}`; search; ) {
    const page = await get(path + search, signal);
    items.push(...page[key]);
    onPage?.(items);
    // Only the query is taken, so that the login never goes to another address.
    search = page.next && new URL(page.next).search;
  }
  return items;
}

/** Policy puts a notice in place of a field that it withholds. */
export const unlessWithheld = (text) => (text?.startsWith("** Withheld") ? null : text);
