// The page's state, and the loop that keeps it current.

import { NeedsToken, read, setToken } from "./api.js";
import { morph } from "./dom.js";
import { History } from "./history.js";
import { readLetters } from "./letters.js";
import { healthOf, pageView } from "./view.js";

const interval = 1000;
// noticeLife is how long good news is shown. Bad news stays until it is closed.
const noticeLife = 6000;

class Page {
  status = null;
  members = null;
  history = new History();
  letters = new Map();
  // failure says why the last refresh failed, so that what is shown is old.
  failure = "";
  needsToken = false;
  // open holds the names of the open panels, and filters what was typed into each.
  open = new Set();
  filters = new Map();
  busy = false;
  notice = null;
  #wake = () => {};

  async run() {
    for (;;) {
      const woken = new Promise((resolve) => (this.#wake = resolve));
      await this.#refresh();
      this.#draw();
      // A refused token stays refused, so only a new one is tried.
      if (!this.needsToken) setTimeout(this.#wake, interval);
      await woken;
    }
  }

  async #refresh() {
    try {
      [this.status, this.members] = await Promise.all([read("status"), read("members")]);
      this.history.add(this.status);
      this.letters = await readLetters(this.status, this.open);
      [this.failure, this.needsToken] = ["", false];
    } catch (error) {
      [this.failure, this.needsToken] = [error.message, error instanceof NeedsToken];
    }
  }

  #draw() {
    document.title = `${healthOf(this)} · sqlsync`;
    morph(document.body, pageView(this));
  }

  signIn(token) {
    setToken(token);
    this.#wake();
  }

  toggle(panel) {
    if (!this.open.delete(panel)) this.open.add(panel);
    this.#draw();
    this.#wake();
  }

  filter(key, text) {
    this.filters.set(key, text);
    this.#draw();
  }

  tell(notice) {
    this.notice = notice;
    this.#draw();
  }

  // perform runs a command that resolves to a sentence about its outcome.
  async perform(label, run) {
    this.busy = true;
    this.tell({ tone: "unknown", text: `${label}…` });
    const notice = await run().then((text) => ({ tone: "ok", text }), (error) => ({ tone: "failing", text: `${label} failed: ${error.message}` }));
    this.busy = false;
    this.tell(notice);
    if (notice.tone === "ok") setTimeout(() => this.notice === notice && this.tell(null), noticeLife);
    this.#wake();
  }
}

// A page that has stopped must not go on showing its last status.
new Page().run().catch((error) => {
  document.title = "unknown · sqlsync";
  document.body.replaceChildren(`The dashboard has failed. Reload it, or run sqlsync status. ${error}`);
  throw error;
});
