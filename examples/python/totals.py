"""A sqlsync listener that keeps the total of each customer's orders in a SQLite file.

sqlsync starts it, writes one JSON batch a line to its standard input, and waits for one line of
answer. Anything else that it has to say goes to standard error, and so to sqlsync's log.
"""
import json
import sqlite3
import sys

db = sqlite3.connect(sys.argv[1])
db.executescript("""
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER CHECK (cents >= 0));
    CREATE VIEW IF NOT EXISTS totals AS SELECT customer, sum(cents) AS cents FROM orders GROUP BY customer;
""")


def apply(event):
    """An event may come twice, so this stores rows by key and never adds to a sum."""
    op, before, after = event["op"], event["before"], event["after"]
    if op == "s":
        print("orders", event["cause"], file=sys.stderr)
    elif op == "t":
        db.execute("DELETE FROM orders")
    elif op == "d":
        db.execute("DELETE FROM orders WHERE id = :id", before)
    else:
        if op == "u":  # the key may have changed
            db.execute("DELETE FROM orders WHERE id = :id", before)
        db.execute("REPLACE INTO orders VALUES (:id, :customer, :cents)", after)


for line in sys.stdin.buffer:
    try:
        with db:  # commits before the answer, or rolls back
            for event in json.loads(line)["events"]:
                apply(event)
        answer = {"ok": True}
    except sqlite3.IntegrityError as error:
        answer = {"error": str(error), "bad_data": True}
    except sqlite3.OperationalError as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
