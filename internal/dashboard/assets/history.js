// What the charts show: the samples that this page has seen.

export const span = 120_000; // milliseconds
// Over less time than this, a rate is mostly noise.
const shortestStep = 500;

// History holds, for each key, points of {time, lag, rate}. A rate is null where it cannot be told.
export class History {
  #series = new Map();
  now = 0;

  points = (key) => this.#series.get(key) ?? [];
  rate = (key) => this.points(key).at(-1)?.rate ?? null;

  add(status) {
    const next = new Map(), now = Date.parse(status.time);
    if (Math.abs(now - this.now) < shortestStep) return;
    this.now = now;
    for (const group of status.groups) {
      const sample = (key, events, lag) => {
        const kept = this.points(key).filter((p) => p.time > this.now - span && p.time < this.now), last = kept.at(-1);
        const point = { time: this.now, lag, epoch: group.epoch, events: group.unmeasured ? NaN : events, rate: null };
        // Counters start again at a restart or a takeover.
        if (last?.epoch === point.epoch && point.events >= last.events) {
          point.rate = ((point.events - last.events) * 1000) / (point.time - last.time);
        }
        next.set(key, [...kept, point]);
      };
      sample(keyOf(group), group.source.captured_events, group.source.lag_seconds);
      for (const l of group.listeners) sample(keyOf(group, l), l.delivered_events, l.lag_seconds);
    }
    this.#series = next;
  }
}

export const keyOf = (group, listener) => (listener ? `${group.name}/${listener.name}` : group.name);
