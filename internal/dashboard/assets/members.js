import { html } from "./dom.js";
import { table } from "./parts.js";

export const membersView = ({ node, members }) => html("section.card.members", {},
  html("header", {}, html("h2", {}, "Members")),
  table("table", ["Node", "Address", "Server groups", "Roles"], members.map((member) => [
    [html("b", {}, member.name), member.name === node && html("span.muted", {}, " this node"),
      member.config_mismatch && html("span.badge.warning", {}, "config differs")],
    member.address || "–",
    member.server_groups?.join(", ") || "–",
    Object.entries(member.roles ?? {}).map(([group, role]) => html(`span.role.${role}`, {}, `${group}: ${role}`)),
  ])));
