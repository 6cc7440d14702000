node:
  http: 127.0.0.1:0
  name: golden
  encrypt_queue: true
groups:
  g:
    source:
      type: publish
      params: {tables: [{name: orders, key: [id], columns: [{name: id, type: int}, {name: amount, type: int}]}]}
    subscribers: {tables: [orders]}
    listeners:
      journal: {type: jsonl, params: {path: enc:1-thZReSuChmtimSF3PnWkvqGJd4NLngbygzLlOCBdL99xTZi_YxtN6iFBQ3VA}}
      replica: {type: dbsync, on_error: dead_letter, error_tries: 1, params: {target: "sqlite:target.db"}}
