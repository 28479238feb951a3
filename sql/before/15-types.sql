-- Roles as the tables hold them, which survive a restore that lacks one: see src/store/stored_role.c.
DO $$
BEGIN
    IF to_regtype('jmsq.stored_role') IS NOT NULL THEN
        RETURN;
    END IF;
    CREATE TYPE jmsq.stored_role;
    CREATE FUNCTION jmsq._stored_role_in(cstring) RETURNS jmsq.stored_role
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_stored_role_in';
    CREATE FUNCTION jmsq._stored_role_out(jmsq.stored_role) RETURNS cstring
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_stored_role_out';
    CREATE FUNCTION jmsq._stored_role_receive(internal) RETURNS jmsq.stored_role
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_stored_role_receive';
    CREATE FUNCTION jmsq._stored_role_send(jmsq.stored_role) RETURNS bytea
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_stored_role_send';
    CREATE TYPE jmsq.stored_role (
        INPUT = jmsq._stored_role_in, OUTPUT = jmsq._stored_role_out,
        RECEIVE = jmsq._stored_role_receive, SEND = jmsq._stored_role_send,
        INTERNALLENGTH = 72, ALIGNMENT = int4);
    CREATE CAST (regrole AS jmsq.stored_role) WITH INOUT AS ASSIGNMENT;

    CREATE TYPE jmsq.sender;
    CREATE FUNCTION jmsq._sender_in(cstring) RETURNS jmsq.sender
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_sender_in';
    CREATE FUNCTION jmsq._sender_out(jmsq.sender) RETURNS cstring
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_sender_out';
    CREATE FUNCTION jmsq._sender_receive(internal) RETURNS jmsq.sender
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_sender_receive';
    CREATE FUNCTION jmsq._sender_send(jmsq.sender) RETURNS bytea
        STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_sender_send';
    CREATE TYPE jmsq.sender (
        INPUT = jmsq._sender_in, OUTPUT = jmsq._sender_out,
        RECEIVE = jmsq._sender_receive, SEND = jmsq._sender_send, LIKE = oid);
    CREATE CAST (jmsq.sender AS oid) WITHOUT FUNCTION AS IMPLICIT;
END
$$;
COMMENT ON TYPE jmsq.stored_role IS 'Internal: a role, which may be missing from this server.';
COMMENT ON FUNCTION jmsq._stored_role_in IS 'Internal: reads a jmsq.stored_role.';
COMMENT ON FUNCTION jmsq._stored_role_out IS 'Internal: writes a jmsq.stored_role.';
COMMENT ON FUNCTION jmsq._stored_role_receive IS 'Internal: reads a binary jmsq.stored_role.';
COMMENT ON FUNCTION jmsq._stored_role_send IS 'Internal: writes a binary jmsq.stored_role.';
COMMENT ON TYPE jmsq.sender IS 'Internal: the same in four bytes, which forgets a missing role.';
COMMENT ON FUNCTION jmsq._sender_in IS 'Internal: reads a jmsq.sender.';
COMMENT ON FUNCTION jmsq._sender_out IS 'Internal: writes a jmsq.sender.';
COMMENT ON FUNCTION jmsq._sender_receive IS 'Internal: reads a binary jmsq.sender.';
COMMENT ON FUNCTION jmsq._sender_send IS 'Internal: writes a binary jmsq.sender.';
COMMENT ON CAST (regrole AS jmsq.stored_role) IS 'Internal: converts what release 1.1 stored.';
COMMENT ON CAST (jmsq.sender AS oid) IS 'Internal: lets senders be compared.';
