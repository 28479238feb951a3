/*
 * Calls lock these tables in any order.  A try that cannot have them all lets go well before a
 * deadlock would be declared, so neither side is ever cancelled for the other.
 */
DO $$
DECLARE
    patience text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + nullif(patience::interval, '0');
    deadlock_ms int := extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000;
BEGIN
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', greatest(least(deadlock_ms / 10, 100), 1)::text, true);
            LOCK jmsq.stored_message, jmsq.stored_message_unlogged, jmsq.destination,
                 jmsq.destination_unlogged, jmsq.dedupe, jmsq.dedupe_unlogged;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() >= give_up_at THEN
                RAISE;
            END IF;
            PERFORM pg_sleep(0.1 + random() * 0.2);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', patience, true);
END
$$;
