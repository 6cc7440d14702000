node:
  http: 127.0.0.1:0
  name: golden
groups:
  g:
    source: sqlite:source.db
    listeners:
      replica: {type: dbsync, params: {target: "sqlite:target.db"}}
