// The one dialog through which every change is sent. It shows what will happen, and sends that at most once.

import { expected } from "./api.js";
import { button, field, h, hint, input, problem, update } from "./dom.js";

/**
 * What a request came to. With `again` the user is asked anew, with `final` only told. Nothing closes the dialog.
 * @typedef {{again: Child} | {final: Child} | void} Outcome
 *
 * What would happen. Without `send` it cannot be confirmed. `mustType` is the text that confirms a loss.
 * @typedef {{content?: Child, isDangerous?: boolean, mustType?: string | false, send?: () => Promise<Outcome>}} Proposal
 */

export const NO_ANSWER = "No answer came, so it is not known whether this was done, and it may still be. It is not sent again.";

/** @type {{dialog: HTMLDialogElement, isSending: () => boolean} | null} */
let open = null;

/** A dialog whose request is under way stays, so that its outcome is seen. */
export function closeDialog() {
  if (!open?.isSending()) open?.dialog.close();
}

/** @param {string} title @param {HTMLElement} body @param {() => boolean} isSending */
function showModal(title, body, isSending) {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, h("h2", title), body));
  dialog.addEventListener("cancel", (event) => isSending() && event.preventDefault());
  // A browser lets a second Escape through, whatever the page says.
  dialog.onclose = () => (isSending() ? dialog.showModal() : dialog.remove());
  closeDialog();
  open = { dialog, isSending };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A dialog that only shows something.
 * @param {string} title @param {...Child} content
 */
export function tell(title, ...content) {
  showModal(title, h("div.stack", content, h("div.actions", button("Close", closeDialog))), () => false);
}

/**
 * `propose` is called at the start, and whenever the form changes. With `review`, the text of a button, it is called
 * only when that is pressed.
 * @param {{title: string, verb: string, form?: Child, review?: string, propose: () => Proposal | Promise<Proposal>, onSent?: () => void}} question
 */
export function ask({ title, verb, form, review, propose, onSent }) {
  /** @type {Proposal | null} */
  let proposal = null;
  /** @type {"editing" | "proposing" | "sending" | "over"} */
  let phase = "editing";
  // A proposal that arrives after the form has changed again is dropped.
  let edition = 0;
  const controls = /** @type {HTMLFieldSetElement} */ (h("fieldset.stack", { oninput: onEdit }, form));
  const [notice, preview, typing, buttons] = [h("div.stack", { tabindex: -1 }), h("div.stack"), h("div"), h("div.actions")];
  const typed = input({ oninput: drawButtons, spellcheck: "false", autocapitalize: "off" });
  // Enter in a field would submit the form. Only the button sends.
  const body = /** @type {HTMLFormElement} */ (h("form.stack", { onsubmit: (event) => event.preventDefault() }, controls, notice, preview, typing, buttons));

  function drawButtons() {
    const isTyped = !proposal?.mustType || typed.value.trim() === proposal.mustType;
    const canSend = phase === "editing" && proposal?.send && isTyped;
    controls.disabled = typed.disabled = phase === "sending";
    update(buttons,
      phase === "sending" && h("span.hint", { role: "status" }, "Sent. Waiting for the answer…"),
      button(phase === "over" ? "Close" : "Cancel", closeDialog, { disabled: phase === "sending" }),
      phase !== "over" && (review && !proposal
        ? button(review, () => body.reportValidity() && renew(), { class: "primary", disabled: phase === "proposing" })
        // The second click of a double click may land on a button that the first has brought up.
        : button(verb, (event) => event.detail < 2 && send(), { class: proposal?.isDangerous ? "danger" : "primary", disabled: !canSend })));
  }

  /** @param {Proposal | null} next @param {Child} [instead] */
  function show(next, instead) {
    proposal = next;
    typed.value = "";
    update(preview, next ? next.content : instead);
    typing.replaceChildren(next?.send && next.mustType ? field(`To confirm, type ${next.mustType}`, typed) : "");
    drawButtons();
  }

  async function renew() {
    const mine = ++edition;
    phase = "proposing";
    show(null, hint("Asking what would happen…"));
    const next = await (async () => propose())().catch(expected);
    if (mine !== edition) return;
    phase = "editing";
    if (next instanceof Error) show(null, problem(next.message));
    else show(next);
    if (review) focusOn(preview);
  }

  function onEdit() {
    if (!review) return renew();
    edition += 1;
    phase = "editing";
    return show(null);
  }

  /** @param {HTMLElement} part */
  function focusOn(part) {
    part.tabIndex = -1;
    part.focus();
  }

  /** @param {unknown} error @returns {Outcome} */
  function outcomeOf(error) {
    const { isOutage, message } = expected(error);
    return isOutage ? { final: [problem(NO_ANSWER), hint(message)] } : { again: problem(message) };
  }

  async function send() {
    if (phase !== "editing" || !proposal?.send || !body.reportValidity()) return;
    phase = "sending";
    drawButtons();
    const outcome = await proposal.send().catch(outcomeOf);
    phase = "over";
    onSent?.();
    if (!outcome) return dialog.close();
    notice.replaceChildren();
    if ("final" in outcome) {
      update(notice, outcome.final);
      controls.hidden = true;
      show(null);
    } else {
      update(notice, outcome.again);
      await renew();
    }
    focusOn(notice);
  }

  drawButtons();
  const dialog = showModal(title, body, () => phase === "sending");
  if (!review) renew();
}
