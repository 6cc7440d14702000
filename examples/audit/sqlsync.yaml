groups:
  shop:
    source: sqlite:shop.db
    listeners:
      log:
        type: audit
        tables:
          - name: orders
            exclude: [card_number]
        params: {path: audit.log}
