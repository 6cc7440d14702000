// Pieces that several views share.

import { html } from "./dom.js";
import { moment } from "./format.js";

export const badge = (health) => html(`span.badge.${health}`, {}, health);

export const alarms = (verdict) => html("div.alarms", {}, verdict.alarms.map((alarm) =>
  html(`div.alarm.${alarm.severity}`, {}, html("b", {}, alarm.name), html("p", {}, alarm.message), html("p.remedy", {}, alarm.remedy))));

// lastError shows an error that is over. One that is not is among the alarms.
export const lastError = (error, verdict) => error && verdict.health === "ok" &&
  html("p.past", {}, `Last error, ${moment(error.time)}: ${error.message}`);

// facts lists pairs of label and value, and leaves out those that are false.
export const facts = (...pairs) => html("dl.facts", {}, pairs.filter(Boolean).map(([label, value]) =>
  html("div", {}, html("dt", {}, label), html("dd", {}, value))));

export const table = (selector, heads, rows) => html("div.scroll", {}, html(selector, {},
  html("thead", {}, html("tr", {}, heads.map((head) => html("th", {}, head)))),
  html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)))))));

// action is a button that runs a command, after a question if it is given one.
export const action = (page, label, run, question) => html("button", {
  disabled: page.busy || Boolean(page.failure),
  onclick: () => (!question || confirm(question)) && page.perform(label, run),
}, label);

// toggle is a button that opens and closes a panel.
export const toggle = (page, panel, label) =>
  html("button.toggle", { "aria-expanded": String(page.open.has(panel)), onclick: () => page.toggle(panel) }, label);

// Without an answer from the active node, figures are unknown and a lag is a lower bound.
export const measured = (group, text) => (group.unmeasured ? "?" : text);
export const bounded = (group, text) => (group.unmeasured ? `at least ${text}` : text);
