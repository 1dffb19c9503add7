// The sign-in form. A login is kept only once the API has accepted it.

import { expected, login, request } from "./api.js";
import { field, h, hint, input, problem, update } from "./dom.js";

/** @param {string} user @param {string} password */
function basic(user, password) {
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
}

/** @param {{wantsPassword: boolean, hasExpired: boolean}} why @param {() => void} onSignedIn */
export function loginForm({ wantsPassword, hasExpired }, onSignedIn) {
  const outcome = h("div", hasExpired && problem("Your login no longer holds. Sign in again."));
  const user = input({ required: true, autocomplete: "username" });
  const password = input({ required: true, type: "password", autocomplete: "current-password" });
  const token = input({ required: true, type: "password", pattern: "\\s*[!-~]+\\s*" });

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    /** @type {Record<string, string>} */
    const credentials = wantsPassword ? { Authorization: basic(user.value.trim(), password.value) } : { "X-Auth-Token": token.value.trim() };
    update(outcome, hint("Checking…"));
    try {
      await request("GET", "/whoami", { credentials });
    } catch (error) {
      const { status, isOutage, message } = expected(error);
      const wrong = wantsPassword ? "The name or the password is wrong." : "The token is wrong or has expired.";
      update(outcome, problem(status === 401 ? wrong : isOutage ? `The login could not be checked. ${message}` : message));
      return;
    }
    login.keep(credentials);
    onSignedIn();
  }

  return h("form.card.login", { onsubmit },
    h("h1", "Sign in"),
    outcome,
    wantsPassword
      ? [field("User name", user), field("Password", password)]
      : [field("Keystone token", token), hint("Get one with ", h("code", "openstack token issue -f value -c id"))],
    h("button.primary", "Sign in"));
}
