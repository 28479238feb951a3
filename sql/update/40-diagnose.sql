-- jmsq._hold_ups gets other columns.  The view lets go of it here, and is defined anew later.
CREATE OR REPLACE VIEW jmsq.flow AS
    SELECT NULL::text AS name, NULL::text AS obstacle, f.* FROM jmsq._flow_of(NULL) f;
DROP FUNCTION jmsq._hold_ups;
