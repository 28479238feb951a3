-- Settling a message, or giving it back.

CREATE OR REPLACE FUNCTION jmsq.acknowledge()
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_acknowledge';
COMMENT ON FUNCTION jmsq.acknowledge IS
    'Settles all that this connection holds in client mode, timed leases apart.';

CREATE OR REPLACE FUNCTION jmsq.recover()
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_recover';
COMMENT ON FUNCTION jmsq.recover IS
    'Gives back all that this connection holds in client mode, timed leases apart.';

CREATE OR REPLACE FUNCTION jmsq.ack(receipt text, missing_ok boolean = false)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_ack';
COMMENT ON FUNCTION jmsq.ack IS 'Settles one message by its receipt.';

CREATE OR REPLACE FUNCTION jmsq.ack_batch(receipts text[], missing_ok boolean = false)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_ack_batch';
COMMENT ON FUNCTION jmsq.ack_batch IS 'Settles messages by their receipts, and returns how many.';

CREATE OR REPLACE FUNCTION jmsq.extend(receipt text, lease_ms bigint)
    RETURNS timestamptz LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_extend';
COMMENT ON FUNCTION jmsq.extend IS 'Makes a lease end lease_ms from now, and returns that time.';

CREATE OR REPLACE FUNCTION jmsq.release(
    receipt text, delay_ms bigint = NULL, reason text = NULL, count_attempt boolean = true)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_release';
COMMENT ON FUNCTION jmsq.release IS 'Gives a message back, to be delivered again.';

CREATE OR REPLACE FUNCTION jmsq.reject(receipt text, reason text = NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reject';
COMMENT ON FUNCTION jmsq.reject IS 'Moves a message straight to the dead-letter queue.';

CREATE OR REPLACE FUNCTION jmsq.settle(
    receipts text[], outcomes text[], delays_ms bigint[] = NULL, reasons text[] = NULL)
    RETURNS boolean[] LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_settle';
COMMENT ON FUNCTION jmsq.settle IS
    'Settles messages in different ways, and returns whether each receipt was good.';
