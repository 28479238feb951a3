-- The library does this, so it comes after every change to the tables.
CREATE FUNCTION jmsq._record_owners() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_record_owners';
SELECT jmsq._record_owners();
DROP FUNCTION jmsq._record_owners();
