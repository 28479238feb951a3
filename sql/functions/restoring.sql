/*
 * Release 1.0 could give two rows one primary key, which would fail the COPY of all messages.  So
 * all but one move to the next free position.  A receipt names a position, so the one with the
 * latest lease stays.
 *
 * Only this transaction's rows count, so a dump that is loaded twice still fails, and doubles
 * nothing.  The table is empty when the query is planned.
 */
CREATE OR REPLACE FUNCTION jmsq._part_twins() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    twin jmsq.stored_message;
BEGIN
    LOOP
        SELECT * INTO twin FROM jmsq.stored_message
         WHERE (lane, due, id) = (NEW.lane, NEW.due, NEW.id) AND age(xmin) <= 0;
        EXIT WHEN NOT FOUND;
        IF twin.hold >= NEW.hold THEN
            NEW.due := NEW.due + interval '1 microsecond';
        ELSE
            DELETE FROM jmsq.stored_message WHERE (lane, due, id) = (NEW.lane, NEW.due, NEW.id);
            twin.due := twin.due + interval '1 microsecond';
            INSERT INTO jmsq.stored_message SELECT twin.*;
        END IF;
    END LOOP;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION jmsq._part_twins IS 'Internal: gives a restored message a key of its own.';

-- Twins are copies of a published message that met in one queue, and got one retry time or delay.
CREATE OR REPLACE TRIGGER part_twins BEFORE INSERT ON jmsq.stored_message FOR EACH ROW
    WHEN (NEW.sender IS NULL AND NEW.sent_to IS NOT NULL
          AND (NEW.dead_letter OR NEW.delivery_count > 0 OR NEW.deliver_at IS NOT NULL))
    EXECUTE FUNCTION jmsq._part_twins();
ALTER TABLE jmsq.stored_message ENABLE ALWAYS TRIGGER part_twins;
