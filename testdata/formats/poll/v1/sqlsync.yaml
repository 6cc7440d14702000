node:
  http: 127.0.0.1:0
  name: golden
groups:
  g:
    source: {type: poll, params: {url: "sqlite:source.db", interval: 1h, cursor_column: version}}
    listeners:
      journal: {type: jsonl, params: {path: journal.jsonl}}
      replica: {type: dbsync, params: {target: "sqlite:target.db"}}
