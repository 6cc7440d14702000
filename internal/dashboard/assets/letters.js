// Dead letters: parked transactions.

import { command, listenerPath, read } from "./api.js";
import { html } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { keyOf } from "./history.js";
import { action, table } from "./parts.js";

const shownLetters = 50;

export const lettersPanel = (key) => `dead letters of ${key}`;

const lettersPath = (group, listener) => `${listenerPath(group, listener)}/dead-letters`;

// readLetters returns, by key, the {letters} or the {error} of each listener whose panel is open.
export async function readLetters(status, open) {
  const reading = status.groups.flatMap((group) => group.listeners
    .filter((listener) => open.has(lettersPanel(keyOf(group, listener))))
    .map((listener) => read(lettersPath(group, listener))
      .then((answer) => ({ letters: answer.result.dead_letters }), (error) => ({ error: error.message }))
      .then((outcome) => [keyOf(group, listener), outcome])));
  return new Map(await Promise.all(reading));
}

export function lettersView(page, group, listener) {
  const key = keyOf(group, listener), { letters, error } = page.letters.get(key) ?? {};
  if (listener.dead_letters === 0) return false;
  if (!letters) return html("p.panel", {}, error ?? "Loading…");

  // Later transactions may build on earlier ones, so the first that is refused ends a replay.
  const replay = (chosen) => async () => {
    for (const { id } of chosen) {
      const outcome = await command(`${lettersPath(group, listener)}/replay?${new URLSearchParams({ id })}`);
      if (outcome.error) throw new Error(`${id} stays parked: ${outcome.error}`);
    }
    return `${key} has taken ${counted(chosen.length, "dead letter")}.`;
  };
  return html("div.panel", {},
    html("header", {}, html("h3", {}, `Dead letters of ${listener.name}`), action(page, "Replay all", replay(letters))),
    table("table.letters", ["Id", "Parked", "Events", "Cause", ""], letters.slice(0, shownLetters).map((letter) =>
      [html("code", {}, letter.id), moment(letter.parked_at), count(letter.event_count), letter.cause, action(page, "Replay", replay([letter]))])),
    html("p.muted", {}, letters.length > shownLetters && `${count(letters.length - shownLetters)} more. `,
      "To see their rows: ", html("code", {}, `sqlsync dead-letters show ${key} ID`)));
}
