// Who is signed in; and the programs that have access: tokens and webhooks.

import { list, request, unlessWithheld } from "./api.js";
import { caller, may } from "./caller.js";
import { ask } from "./dialog.js";
import { badge, button, card, facts, field, h, heading, hint, input, problem, select, table } from "./dom.js";
import { clock, count, duration, relative } from "./format.js";
import { watch } from "./live.js";
import { askToDelete, shownOnce } from "./records.js";
import { selectorInput } from "./selector.js";

const LOGINS = {
  none: "None. Anybody who can reach the API may do everything.",
  password: "By password",
  token: "By a token",
  keystone: "By Keystone",
};

const you = () => card("You",
  facts({
    User: caller.user_name ?? caller.user,
    Login: LOGINS[caller.login],
    Role: caller.role,
    Scope: caller.scope === "system" ? "The whole system" : `The project ${caller.project}`,
  }),
  caller.roles_file_error && problem(`The roles file cannot be read: ${caller.roles_file_error}`));

/** @param {() => void} onSent */
function newToken(onSent) {
  const name = input({ required: true }), days = input({ type: "number", min: 1, value: 90, required: true });
  const role = select(Object.fromEntries(caller.roles.map((each) => [each, each])));
  if (caller.roles.includes("reader")) role.value = "reader";
  async function send() {
    const body = { name: name.value.trim(), role: role.value, expires_in: Number(days.value) * 86400 };
    return shownOnce("Token", (await request("POST", "/tokens", { body })).body.token);
  }
  ask({ title: "New token", verb: "Make the token", onSent, propose: () => ({ send }),
    form: [field("Name", name), h("div.fields", field("Role", role), field("Days until it expires", days))] });
}

/** @param {AbortSignal} signal */
function tokens(signal) {
  const body = h("div");
  const refresh = watch(body, signal, {
    key: "tokens",
    load: () => /** @type {Promise<Token[]>} */ (list("/tokens", "tokens")),
    every: () => 15_000,
    /** @returns {Child} */
    draw: (all) => (all.length ? table(all, {
      Name: (token) => h("b", token.name),
      User: (token) => token.user,
      Role: (token) => [token.role, token.project && ` in ${token.project}`],
      Expires: (token) => (Date.parse(token.expires_at) < clock.now() ? badge("idle", "expired") : relative(token.expires_at)),
      Action: (token) => may(token.user === caller.user ? "token:delete" : "token:delete:any") && button("Delete", () =>
        askToDelete("token", `/tokens/${token.uuid}`, (found) => `Whatever uses the token ${found.name} of ${found.user} loses its access at once.`, () => refresh()),
      { "aria-label": `Delete ${token.name}` }),
    }, (token) => token.uuid) : hint("There are no tokens.")),
  });
  return card("Tokens", body, caller.login === "password" && may("token:create") && h("div", button("New token", () => newToken(refresh))));
}

/** @param {() => void} onSent */
function newWebhook(onSent) {
  const url = input({ required: true, type: "url" }), events = input({ value: "*", required: true }), where = selectorInput({});
  async function send() {
    const body = { url: url.value.trim(), events: events.value.trim().split(/[\s,]+/), where: where.value.trim() || undefined };
    return shownOnce("Signing secret", (await request("POST", "/webhooks", { body })).body.secret);
  }
  ask({ title: "New webhook", verb: "Make the webhook", onSent, propose: () => ({ send }),
    form: [field("URL", url), field("Event types", events), field("Only for these nodes", where)] });
}

/** @param {Webhook} webhook */
const delivery = (webhook) => [
  webhook.failures ? badge("failed", "failing") : webhook.lag ? badge("busy", "sending") : badge("active", "up to date"),
  webhook.lag > 0 && ` ${count(webhook.lag, "event")} behind, for ${duration(webhook.lag_seconds)}`,
  webhook.failures > 0 && h("div.bad", webhook.last_error),
];

/** @param {AbortSignal} signal */
function webhooks(signal) {
  const body = h("div");
  const refresh = watch(body, signal, {
    key: "webhooks",
    load: () => /** @type {Promise<Webhook[]>} */ (list("/webhooks", "webhooks")),
    every: () => 5000,
    /** @returns {Child} */
    draw: (all) => (all.length ? table(all, {
      URL: (webhook) => unlessWithheld(webhook.url) ?? h("span.hint", "withheld"),
      Events: (webhook) => [webhook.events.join(", "), webhook.where && h("div", h("code", webhook.where))],
      Delivery: delivery,
      Action: (webhook) => may("webhook:delete") && button("Delete", () =>
        askToDelete("webhook", `/webhooks/${webhook.uuid}`, (found) => `${found.url} gets no more events, nor those that it is owed.`, () => refresh()),
      { "aria-label": `Delete ${webhook.url}` }),
    }, (webhook) => webhook.uuid) : hint("There are no webhooks.")),
  });
  return card("Webhooks", body, may("webhook:create") && h("div", button("New webhook", () => newWebhook(refresh))));
}

/** @type {View} */
export function showPeople(root, signal) {
  root.append(heading("People"), you());
  if (["password", "token"].includes(caller.login) && may("token:list")) root.append(tokens(signal));
  if (may("webhook:get")) root.append(webhooks(signal));
}
