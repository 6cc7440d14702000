groups:
  shop:
    source: sqlite:shop.db
    listeners:
      totals:
        type: exec
        tables: [orders]
        on_error: dead_letter
        params:
          command: [python3, totals.py, totals.db]
