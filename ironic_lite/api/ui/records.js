// Dialogs that several kinds of record share.

import { request } from "./api.js";
import { ask } from "./dialog.js";
import { field, h, hint, input, table, warning } from "./dom.js";
import { asText } from "./format.js";

/**
 * Why a request was answered with 412.
 * @param {string} name @param {Record<string, any>} was @param {Record<string, any>} is
 */
export function differences(name, was, is) {
  const changed = Object.keys(is).filter((key) => key !== "updated_at" && asText(was[key]) !== asText(is[key]));
  /** @param {unknown} value */
  const shown = (value) => (value == null ? "none" : asText(value).slice(0, 200));
  return [
    warning(`${name} has changed since this dialog showed it, so nothing was done to it.`),
    changed.length > 0 && table(changed, { Field: (key) => key, Was: (key) => shown(was[key]), Is: (key) => shown(is[key]) }),
  ];
}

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
      async function send() {
        await request("DELETE", path, { etag });
        onDeleted();
      }
      return { content: h("p", describe(body)), isDangerous: true, send };
    },
  });
}

/** @param {string} name @param {string} secret */
export const shownOnce = (name, secret) => ({
  final: [field(name, input({ readonly: true, value: secret, onfocus: (event) => event.target.select() })), hint("Copy it now. It is not shown again.")],
});
