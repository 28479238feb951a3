-- This predicate keeps pg_squeeze off the message table: see src/api/copying.c.
DROP INDEX IF EXISTS jmsq.stored_message_last_value_key_id_idx;
CREATE INDEX stored_message_last_value_key_id_idx ON jmsq.stored_message (last_value_key, id)
    WHERE jmsq._is_not_null(last_value_key);
