groups:
  shop:
    source: sqlite:shop.db
    listeners:
      fanout:
        type: nats
        tables: [orders]
        params:
          url: ${NATS_URL}
          stream: ORDERS
          subject: orders
          partitions: 8
