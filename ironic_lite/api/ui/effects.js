// What steps do to a server, in words. The API says what holds; this only words it.

import { badge, h, problem, warning } from "./dom.js";
import { stepTitle } from "./format.js";

/** @param {Effects[]} several @returns {Effects} */
export const combined = (several) => ({
  destroys_data: several.some((each) => each.destroys_data),
  stops_instance: several.some((each) => each.stops_instance),
  must_finish: several.some((each) => each.must_finish),
});

/** @param {Effects | null} effects null if they could not be found out @param {boolean} hasInstance */
export const effectWarnings = (effects, hasInstance) => [
  !effects && problem("What these steps do could not be found out. They may stop the instance, and destroy data."),
  effects?.destroys_data && problem("This destroys data on the disks. It cannot be undone."),
  effects?.stops_instance && hasInstance && warning("This stops the instance: its operating system is shut down or restarted."),
  effects?.must_finish && warning("A step must run to its end once it has begun: neither an abort nor a power request stops it."),
];

/**
 * How a proposal with these effects is confirmed. Unknown effects count as the worst.
 * @param {Effects | null} effects @param {string} mustType
 */
export const confirmation = (effects, mustType) => ({
  isDangerous: !effects || effects.destroys_data || effects.stops_instance,
  mustType: (!effects || effects.destroys_data) && mustType,
});

/** @param {RequestedStep} step */
export const stepArguments = ({ args }) => args && Object.keys(args).length > 0 && h("code", JSON.stringify(args));

/** @param {(RequestedStep & Partial<Effects>)[]} steps */
export const stepList = (steps) => steps.length > 0 &&
  h("ol.plan", steps.map((step) =>
    h("li", h("b", stepTitle(step)), " ", stepArguments(step), " ",
      step.destroys_data && badge("failed", "destroys data"), " ",
      step.stops_instance && badge("held", "stops the instance"))));
