import { command, groupPath } from "./api.js";
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { bytes, count, duration, rate } from "./format.js";
import { keyOf } from "./history.js";
import { listenerPanels, listenerStage } from "./listener.js";
import { action, alarms, badge, bounded, facts, lastError, measured } from "./parts.js";

const colors = 6;
const colorOf = (i) => `series-${i % colors}`;

export function groupView(page, group) {
  const lines = [
    { name: "source", color: "series-source", points: page.history.points(keyOf(group)) },
    ...group.listeners.map((l, i) => ({ name: l.name, color: colorOf(i), points: page.history.points(keyOf(group, l)) })),
  ];
  const now = page.history.now;
  return html("section.card.group", { "data-group": group.name },
    heading(page, group),
    alarms(group),
    html("div.flow", {},
      sourceStage(page, group), html("div.arrow"),
      queueStage(group), html("div.arrow"),
      html("div.listeners", {}, group.listeners.map((l, i) => listenerStage(page, group, l, colorOf(i))))),
    html("div", {}, group.listeners.map((l) => listenerPanels(page, group, l))),
    html("div.charts", {},
      chart({ title: "Events", field: "rate", format: rate, floor: 10, now, lines }),
      chart({ title: "Lag", field: "lag", format: duration, floor: 1, now, lines })));
}

function heading(page, group) {
  const roles = [group.active ? `active on ${group.active}` : "no active node"];
  if (group.standby) roles.push(`standby on ${group.standby}`, group.redundant ? "redundant" : "not yet redundant");
  else if (group.wants_standby) roles.push("no standby");
  const handover = async () => {
    await command(`${groupPath(group)}/handover`);
    return `${group.name} is handed over.`;
  };
  return html("header", {}, html("h2", {}, group.name), badge(group.health), html("span.muted.roles", {}, roles.join(" · ")),
    group.standby && action(page, "Hand over", handover, `Make ${group.standby} the active node of ${group.name}?`));
}

function sourceStage(page, group) {
  const { source } = group, perSecond = page.history.rate(keyOf(group));
  return html("div.stage", {},
    html("h3", {}, "Source"), html("p.muted", {}, source.name),
    facts(
      ["Connection", source.connection],
      ["Rate", perSecond === null ? "–" : rate(perSecond)],
      ["Lag", bounded(group, duration(source.lag_seconds))],
      ["Log unread", measured(group, bytes(source.lag_bytes))],
      ["Log kept", measured(group, bytes(source.retained_bytes))],
      ["Tables", measured(group, count(source.tables))]),
    lastError(source.last_error, group));
}

function queueStage(group) {
  const { queue } = group;
  return html("div.stage", {},
    html("h3", {}, "Queue"), html("p.muted", {}, measured(group, queue.paused ? "capture is paused" : "on disk")),
    facts(
      ["Events", measured(group, count(queue.events))],
      ["Size", measured(group, bytes(queue.disk_bytes))],
      ["Disk free", measured(group, bytes(queue.free_bytes))],
      queue.max_disk_bytes > 0 && ["Limit", bytes(queue.max_disk_bytes)]));
}
