"""The protocol of a worker, in plain SQL, for a port to another language.

It keeps nothing in its session, so it works through a pooler in transaction mode. The packages for
Python and Node.js add heartbeats, batches, reconnecting and a clean stop.
"""

import psycopg

RECEIVE = "SELECT id, body, receipt FROM jmsq.receive('payments', lease_ms => 30000)"
RETRY = "SELECT jmsq.settle(ARRAY[%s], '{retry}', '{5000}', ARRAY[%s])"

# Autocommit, since a lease counts only once it is committed. A pooler may lose what is prepared.
with psycopg.connect(autocommit=True, prepare_threshold=None) as conn:
    while True:
        if not (message := conn.execute(RECEIVE).fetchone()):
            conn.execute("CALL jmsq.wait('{payments}', 10000)")
            continue
        message_id, body, receipt = message
        try:
            # Longer work calls jmsq.extend(receipt, 30000) every ten seconds, before this.
            with conn.transaction():
                # This fails if the message has gone to another worker, so the write happens once.
                conn.execute("SELECT jmsq.ack(%s)", [receipt])
                conn.execute("INSERT INTO payments VALUES (%s, %s)", [message_id, int(body)])
        except Exception as error:
            # After the queue's own delay, or else in five seconds; in the end, a dead letter.
            conn.execute(RETRY, [receipt, repr(error)])
