groups:
  shop:
    source: sqlite:shop.db
    listeners:
      copy:
        type: synchronizer
        tables: [orders]
        params:
          target: ${TARGET}            # such as postgres://sync@replica/shop, which has the table orders
          password: ${TARGET_PASSWORD} # what `encrypt-password` printed
