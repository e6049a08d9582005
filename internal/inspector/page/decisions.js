/** @import { Decision } from "./types" */
import { h, named } from "./dom.js";
import { capital, date } from "./format.js";
import { plain, prose } from "./plain.js";
import { verdictOf } from "./question.js";

const GRADES = {
  claimed: "Someone with access to the store gave this name, and nothing checked it",
  authenticated: "A service checked this person's token",
  signed: "This person's own key signed the answer",
};

/** @param {Decision} decision */
export const toneOf = ({ kind, approved }) => (kind === "answer" ? verdictOf(approved) : kind);

/** @param {Decision} decision */
export const titleOf = (decision) =>
  capital(decision.kind === "answer" ? `${toneOf(decision)} ${decision.node}` : (decision.text ?? decision.kind));

/** @param {Decision} decision */
function item(decision) {
  const { actor, grade, reason, time, override, value } = decision;
  return h(
    "li",
    `decision ${toneOf(decision)}`,
    h("div", "line", h("b", "grow", titleOf(decision)), override && h("span", "pill failed", "override")),
    h("small", {}, ...(actor ? [named(actor), " · ", h("abbr", { title: GRADES[grade] }, grade), " · "] : []), date(time)),
    reason && h("blockquote", {}, prose(reason)),
    value && plain(value),
  );
}

/** @param {Decision[]} decisions */
export const decisionList = (decisions) => h("ol", "card", ...decisions.map(item));
