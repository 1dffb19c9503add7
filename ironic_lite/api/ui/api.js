// The public API, with the login that the user gave.

const ROOT = new URL("../v1", location.href);
const STORED_LOGIN = "ironic-lite login";
const READ_TIMEOUT = 20_000;
// The API may wait for a lock, and then for a conductor.
const WRITE_TIMEOUT = 75_000;
// So many UUIDs fit into one selector, beside a short one of the user's.
const UUIDS_IN_SELECTOR = 80;

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if no answer came @param {boolean} wantsPassword */
  constructor(message, status, wantsPassword = false) {
    super(message);
    this.status = status;
    this.wantsPassword = wantsPassword;
  }

  /** The API has not said yes or no. A write may have been carried out, or may be yet. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

/** What the user typed cannot be sent. */
export class InputError extends Error {}

/**
 * Any other error is a fault of the page, and is thrown on.
 * @param {unknown} error
 */
export function expected(error) {
  if (error instanceof ApiError) return error;
  if (error instanceof InputError) return new ApiError(error.message, 400);
  throw error;
}

export const login = {
  /** @returns {Record<string, string> | null} */
  headers: () => JSON.parse(sessionStorage.getItem(STORED_LOGIN) ?? "null"),
  /** @param {Record<string, string>} headers */
  keep: (headers) => sessionStorage.setItem(STORED_LOGIN, JSON.stringify(headers)),
  forget: () => sessionStorage.removeItem(STORED_LOGIN),
  /**
   * Called when the API answers 401.
   * @type {(error: ApiError) => void}
   */
  onRefusal: () => {},
};

/**
 * Every request has a time limit, which covers its reply's body too.
 * @param {string} method @param {string} path
 * @param {{body?: unknown, etag?: string, credentials?: Record<string, string>}} options
 * @returns {Promise<{body: any, etag: string}>}
 */
export async function request(method, path, { body, etag, credentials } = {}) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), method === "GET" ? READ_TIMEOUT : WRITE_TIMEOUT);
  let response, text;
  try {
    response = await fetch(ROOT + path, {
      method,
      signal: limit.signal,
      body: body === undefined ? null : JSON.stringify(body),
      // The browser then neither asks for a password nor remembers one, so no other site can borrow it.
      credentials: "omit",
      cache: "no-store",
      headers: {
        "X-OpenStack-Ironic-API-Version": "1.115",
        ...(body !== undefined && { "Content-Type": "application/json" }),
        ...(etag && { "If-Match": etag }),
        ...(credentials ?? login.headers()),
      },
    });
    text = await response.text();
  } catch {
    throw new ApiError("The API does not answer.", 0);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return { body: parse(text), etag: response.headers.get("ETag") ?? "" };
  const wantsPassword = /^basic/i.test(response.headers.get("WWW-Authenticate") ?? "");
  const error = new ApiError(faultOf(text) ?? `The API answered with status ${response.status}.`, response.status, wantsPassword);
  if (error.status === 401 && !credentials) login.onRefusal(error);
  throw error;
}

/** @param {string} text */
function parse(text) {
  try {
    return text ? JSON.parse(text) : null;
  } catch {
    throw new ApiError("Something other than the API has answered.", 0);
  }
}

/**
 * A proxy's error page has none.
 * @param {string} text @returns {string | null}
 */
function faultOf(text) {
  try {
    return JSON.parse(JSON.parse(text).error_message).faultstring;
  } catch {
    return null;
  }
}

/**
 * Parameters without a value are left out.
 * @param {string} path @param {Query} query
 */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : path;
}

/** @param {string} path @param {Query} [query] */
export const get = async (path, query = {}) => (await request("GET", withQuery(path, query))).body;

/**
 * The `next` link gives only its query, so that the login never goes to another address.
 * @param {string} link
 */
export const queryOf = (link) => Object.fromEntries(new URL(link).searchParams);

/**
 * Every item of a list. `onPage` gets the items so far, whenever more are to come.
 * @param {string} path @param {string} key @param {Query} [query] @param {(items: any[]) => void} [onPage]
 * @returns {Promise<any[]>}
 */
export async function list(path, key, query = {}, onPage) {
  const items = [];
  for (let page = await get(path, query); ; page = await get(path, queryOf(page.next))) {
    items.push(...page[key]);
    if (!page.next) return items;
    onPage?.(items);
  }
}

/**
 * These nodes, as far as they exist and `query.where` selects them.
 * @param {string} path @param {string[]} uuids @param {Query} query
 */
export async function listAmong(path, uuids, query) {
  const nodes = [];
  for (let start = 0; start < uuids.length; start += UUIDS_IN_SELECTOR) {
    const among = `uuid in (${uuids.slice(start, start + UUIDS_IN_SELECTOR)})`;
    nodes.push(...(await list(path, "nodes", { ...query, where: query.where ? `${query.where},${among}` : among })));
  }
  return nodes;
}

/**
 * For a part of a page that policy may withhold, or that may not exist. An outage is thrown on.
 * @template T @param {Promise<T>} reply
 */
export const orRefusal = (reply) =>
  reply.catch((error) => {
    if (expected(error).isOutage) throw error;
    return expected(error);
  });

/**
 * Policy puts a notice in place of a field that it withholds.
 * @param {string | null} text
 */
export const unlessWithheld = (text) => (text?.startsWith("** Withheld") ? null : text);
