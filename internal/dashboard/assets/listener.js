import { command, listenerPath } from "./api.js";
import { html } from "./dom.js";
import { bytes, count, counted, duration, rate } from "./format.js";
import { keyOf } from "./history.js";
import { lettersPanel, lettersView } from "./letters.js";
import { action, alarms, badge, bounded, facts, lastError, measured, table, toggle } from "./parts.js";

const shownTables = 50;
const tablesPanel = (key) => `tables of ${key}`;

export function listenerStage(page, group, listener, color) {
  const key = keyOf(group, listener), perSecond = page.history.rate(key);
  const order = (verb, done) => async () => {
    await command(`${listenerPath(group, listener)}/${verb}`);
    return `${key} is ${done}.`;
  };
  return html(`div.stage.listener.${color}`, { "data-listener": listener.name },
    html("header", {}, html("h3", {}, listener.name), badge(listener.health),
      html("span.muted", {}, [listener.type, listener.state].filter(Boolean).join(" · "))),
    facts(
      ["Rate", perSecond === null ? "–" : rate(perSecond)],
      ["Lag", bounded(group, duration(listener.lag_seconds))],
      ["Behind", measured(group, bytes(listener.lag_bytes))],
      ["Queued", measured(group, count(listener.queued_events))],
      listener.conflicts > 0 && ["Conflicts", count(listener.conflicts)],
      listener.replacements > 0 && ["Replaced", count(listener.replacements)]),
    html("div", {}, listener.copy.tables_done < listener.copy.tables && copyProgress(listener.copy)),
    alarms(listener),
    html("div", {}, lastError(listener.last_error, listener)),
    html("div.buttons", {},
      (listener.state === "stopped" || [listener, group.source].some((end) => end.connection === "dead")) && action(page, "Start", order("start", "started")),
      listener.state !== "stopped" && action(page, "Stop", order("stop", "stopped"), `Stop ${key}? Its events keep queueing.`),
      listener.tables?.length > 0 && toggle(page, tablesPanel(key), counted(listener.tables.length, "table")),
      listener.dead_letters > 0 && toggle(page, lettersPanel(key), counted(listener.dead_letters, "dead letter"))));
}

function copyProgress(copy) {
  const known = copy.estimated_rows > copy.rows;
  return html("div.copy", {},
    html("progress", { "aria-label": "Copy", max: known && copy.estimated_rows, value: known && copy.rows }),
    html("p", {}, `Copied ${count(copy.rows)}${known ? ` of about ${count(copy.estimated_rows)}` : ""} rows, `,
      `${count(copy.tables_done)} of ${counted(copy.tables, "table")}`, copy.seconds_left > 0 && `, ${duration(copy.seconds_left)} left`));
}

export function listenerPanels(page, group, listener) {
  const key = keyOf(group, listener);
  return html("div", {},
    html("div", {}, page.open.has(tablesPanel(key)) && tablesView(page, key, listener)),
    html("div", {}, page.open.has(lettersPanel(key)) && lettersView(page, group, listener)));
}

function tablesView(page, key, listener) {
  const wanted = page.filters.get(key) ?? "";
  const found = (listener.tables ?? []).filter((t) => t.name.toLowerCase().includes(wanted.toLowerCase()));
  return html("div.panel", {},
    html("header", {}, html("h3", {}, `Tables of ${listener.name}`),
      html("input", { type: "search", value: wanted, placeholder: "Filter", "aria-label": "Filter tables", oninput: (e) => page.filter(key, e.target.value) })),
    table("table.counts", ["Table", "Copied", "Inserts", "Updates", "Deletes", "Truncates"],
      found.slice(0, shownTables).map((t) => [t.name, ...[t.copied, t.inserts, t.updates, t.deletes, t.truncates].map(count)])),
    found.length > shownTables && html("p.muted", {}, `${count(found.length - shownTables)} more. Type part of a name to find one.`));
}
