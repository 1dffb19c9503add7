// Making a rollout: its form, and the plan that must be read before it starts.

import { get, InputError, request } from "./api.js";
import { ask } from "./dialog.js";
import { badge, field, h, hint, input, select, table, warning } from "./dom.js";
import { draftOf, dropDraft } from "./drafts.js";
import { confirmation, effectWarnings } from "./effects.js";
import { count, groupBy, label, some, stepTitle } from "./format.js";
import { rolloutFacts } from "./rollout-parts.js";
import { fieldInput, selectorInput } from "./selector.js";
import { offeredSteps, stepPicker } from "./steps.js";

const DRAFT = "rollout";
const PLAN_ROWS = 200;

/** @param {Plan} plan */
function planContent(plan) {
  const pending = plan.nodes.filter((turn) => turn.status === "pending"), skipped = plan.nodes.filter((turn) => turn.status === "skipped");
  const deployed = pending.filter((turn) => turn.action === "service" || turn.action === "rebuild");
  return [
    h("h3", `The plan: ${count(pending.length, "node")}`, skipped.length > 0 && `, and ${skipped.length} skipped`),
    rolloutFacts(plan),
    effectWarnings(plan.effects, deployed.length > 0),
    deployed.length > 0 && warning(`${deployed.length} of these servers are deployed, and may be in use.`),
    plan.warnings.map(warning),
    [...groupBy(skipped, (turn) => turn.reason)].slice(0, 20).map(([reason, turns]) => hint(`Skipped: ${some(turns.map(label))}. ${reason}`)),
    pending.length > 0 && h("div.scrolling", { role: "region", "aria-label": "Order of the nodes", tabindex: 0 }, table(pending.slice(0, PLAN_ROWS), {
      "Node": (turn) => [label(turn), " ", turn.canary && badge("busy", "canary")],
      ...(plan.spread_by && { [plan.spread_by]: (/** @type {Turn} */ turn) => turn.spread_value }),
      "Action": (turn) => [turn.action, turn.steps && `: ${turn.steps.map(stepTitle).join(", ")}`, turn.reason && hint(turn.reason)],
    })),
    pending.length > PLAN_ROWS && hint(`${count(pending.length - PLAN_ROWS, "more node")} follow these.`),
  ];
}

/**
 * The steps of the selection's first node.
 * @param {string} where
 */
async function stepsFor(where) {
  const { nodes } = await get("/fleet/nodes", { where, fields: "uuid", limit: 1 });
  if (!nodes.length) throw new InputError("The selector matches no node, so there are no steps to offer.");
  return offeredSteps(nodes[0].uuid, "service");
}

/** @param {{where?: string, baseline?: string}} given */
export function newRollout({ where: givenWhere, baseline: givenBaseline }) {
  const where = selectorInput({ value: givenWhere, required: !givenBaseline }), picker = stepPicker(`${DRAFT} steps`);
  const kind = select({ steps: "Steps", baseline: "A baseline", runbook: "A runbook", deploy: "Deploy an image" });
  const rebuild = input({ type: "checkbox" });
  const controls = {
    kind,
    name: input({ required: true }),
    baseline: input({ required: true }),
    runbook: input({ required: true }),
    image: input({ required: true }),
    checksum: input(),
    max_parallel: input({ value: 1, required: true, pattern: "\\s*\\d+%?\\s*", placeholder: "5 or 10%" }),
    spread_by: fieldInput({ placeholder: "nothing" }),
    spread_limit: input({ type: "number", min: 1, placeholder: 1 }),
    canary: input({ type: "number", min: 0, placeholder: 0 }),
    max_failures: input({ type: "number", min: 0, placeholder: 0 }),
    days: input({ placeholder: "any, or as mon-fri" }),
    hours: input({ placeholder: "any, or as 22:00-06:00" }),
    timezone: input({ placeholder: "UTC" }),
  };
  draftOf(DRAFT, controls);
  if (givenBaseline) [kind.value, controls.baseline.value] = ["baseline", givenBaseline];
  const parts = {
    steps: h("fieldset", picker.element),
    baseline: h("fieldset", field("Baseline", controls.baseline)),
    runbook: h("fieldset", field("Runbook", controls.runbook)),
    deploy: h("fieldset.stack", field("Image", controls.image), field("Checksum", controls.checksum),
      h("label.choice", rebuild, "Also rebuild servers that are deployed")),
  };

  function showWork() {
    // A disabled part is not validated.
    for (const [name, part] of Object.entries(parts)) part.hidden = part.toggleAttribute("disabled", name !== kind.value);
    if (kind.value === "steps") picker.offer(stepsFor(where.value.trim()));
  }

  /** Keys that are left undefined are not sent. */
  function readBody() {
    /** @param {keyof controls} name */
    const text = (name) => controls[name].value.trim() || undefined;
    /** @param {keyof controls} name */
    const whole = (name) => text(name) && Number(text(name));
    const window = { days: text("days")?.replace(/\s*-\s*/g, "-").match(/[^\s,]+/g) ?? undefined, hours: text("hours"), timezone: text("timezone") };
    /** @type {Record<string, () => unknown>} */
    const work = {
      steps: picker.read,
      baseline: () => text("baseline"),
      runbook: () => text("runbook"),
      deploy: () => ({ image: text("image"), checksum: text("checksum"), rebuild: rebuild.checked }),
    };
    return {
      // A name is unique, so a request that is repeated on its way cannot make a second rollout.
      name: text("name"),
      where: where.value.trim() || undefined,
      [kind.value]: work[kind.value](),
      max_parallel: text("max_parallel"),
      spread_by: text("spread_by"),
      spread_limit: whole("spread_limit"),
      canary: whole("canary"),
      max_failures: whole("max_failures"),
      window: Object.values(window).some(Boolean) ? window : undefined,
    };
  }

  kind.onchange = where.onchange = showWork;
  showWork();
  ask({
    title: "New rollout",
    verb: "Start the rollout",
    review: "Show the plan",
    form: [
      h("div.fields", field("Name", controls.name), field("Work", kind)),
      field(givenBaseline ? "Only these nodes" : "Nodes", where),
      Object.values(parts),
      h("div.fields",
        field("At a time", controls.max_parallel), field("Spread by", controls.spread_by), field("At a time in each", controls.spread_limit),
        field("Canary nodes", controls.canary), field("Failures allowed", controls.max_failures)),
      h("details", { open: Boolean(controls.days.value || controls.hours.value || controls.timezone.value) }, h("summary", "Start nodes only at certain times"),
        h("div.fields", field("Days", controls.days), field("Hours", controls.hours), field("Time zone", controls.timezone))),
    ],
    async propose() {
      const body = readBody();
      /** @type {Plan} */
      const plan = (await request("POST", "/rollouts", { body: { ...body, dry_run: true } })).body;
      async function send() {
        const { body: made } = await request("POST", "/rollouts", { body: { ...body, plan_tag: plan.plan_tag } });
        picker.forget();
        dropDraft(DRAFT);
        location.hash = `/rollouts/${made.uuid}`;
      }
      return {
        content: planContent(plan),
        ...confirmation(plan.effects, count(plan.counts.pending, "node")),
        send: plan.counts.pending ? send : undefined,
      };
    },
  });
}
