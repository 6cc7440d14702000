// The whole page, as a function of its state.

import { hasToken } from "./api.js";
import { html } from "./dom.js";
import { moment } from "./format.js";
import { groupView } from "./group.js";
import { membersView } from "./members.js";
import { alarms, badge } from "./parts.js";

export const healthOf = (page) => (page.failure || !page.status ? "unknown" : page.status.health);

export const pageView = (page) => html("body", {},
  html("header.top", {}, html("img", { src: "assets/icon.svg", alt: "" }), html("h1", {}, "sqlsync"), badge(healthOf(page)),
    page.status && html("span.muted", {}, `node ${page.status.node}`)),
  html("div", { role: "alert" }, page.needsToken ? signIn(page) : page.failure && outage(page)),
  html(page.failure ? "main.stale" : "main", {}, page.status && [
    alarms(page.status),
    html("div", {}, page.status.groups.map((group) => groupView(page, group))),
    membersView(page.members),
  ]),
  html("div", { role: "status" }, page.notice && html(`div.notice.${page.notice.tone}`, {},
    html("p", {}, page.notice.text), html("button", { onclick: () => page.tell(null) }, "Close"))));

const outage = (page) => html("div.alarm.failing", {},
  html("b", {}, "The node does not answer"), html("p", {}, page.failure),
  page.status && html("p.remedy", {}, `What follows is from ${moment(page.status.time)}. In a cluster, any other member can show today's state.`));

function signIn(page) {
  const onsubmit = (event) => {
    event.preventDefault();
    page.signIn(event.target.elements.token.value);
  };
  return html("form.card.sign-in", { onsubmit },
    html("label", { for: "token" }, hasToken() ? "That token is wrong. Enter the node's http_token." : "Enter the node's http_token."),
    html("input", { id: "token", type: "password", autocomplete: "current-password", required: true }),
    html("button", {}, "Sign in"));
}
