node:
  http: 127.0.0.1:0
  name: golden
groups:
  g:
    source: sqlite:source.db
    max_queue_disk: 16MiB
    listeners:
      journal: {type: jsonl, params: {path: journal.jsonl}, tables: ["*", {name: people, mask: {email: hash}}]}
      replica:
        type: dbsync
        tables: ["*", {name: people, mask: {email: hash}, where: id > 0}]
        on_error: dead_letter
        error_tries: 1
        params: {target: "sqlite:target.db"}
