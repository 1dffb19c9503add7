// Dialogs that several kinds of record share.

import { request } from "./api.js";
import { ask } from "./dialog.js";
import { field, h, hint, input } from "./dom.js";

/**
 * The record is read again, and deleted only if it stays as `describe` has shown it.
 * @param {string} noun @param {string} path @param {(record: any) => Child} describe @param {() => void} onDeleted
 */
export function askToDelete(noun, path, describe, onDeleted) {
  ask({
    title: `Delete this ${noun}?`,
    verb: `Delete the ${noun}`,
    async propose() {
      const { body, etag } = await request("GET", path);
      return { content: h("p", describe(body)), isDangerous: true, send: () => request("DELETE", path, { etag }).then(onDeleted) };
    },
  });
}

/** @param {string} name @param {string} secret */
export const shownOnce = (name, secret) => ({
  final: [field(name, input({ readonly: true, value: secret, onfocus: (event) => event.target.select() })), hint("Copy it now. It is not shown again.")],
});
