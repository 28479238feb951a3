-- What a restore or logical replication brings is anchored to its owner: see src/store/anchor.c.
DO $$
DECLARE
    t regclass;
BEGIN
    FOREACH t IN ARRAY '{jmsq.creator, jmsq.stored_schedule, jmsq.handler}'::regclass[] LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER anchor_owner BEFORE INSERT ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._anchor_owner()', t);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER anchor_owner', t);
    END LOOP;
END
$$;
