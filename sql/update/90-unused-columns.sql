/*
 * The libraries of 1.0 and 1.1 check no version, but refuse a table with a column that they do not
 * know.  So each of their tables that has gained none so far gets one, which stays NULL.
 */
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{
        stored_body,
        destination, destination_unlogged, attachment,
        dedupe, dedupe_unlogged, permission,
        stored_schedule, handler_error}'::text[]
    LOOP
        EXECUTE format('ALTER TABLE jmsq.%I ADD unused boolean', name);
    END LOOP;
END
$$;
