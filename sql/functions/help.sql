-- A list of the calls, made from their comments.

CREATE OR REPLACE FUNCTION jmsq._wrap(words text, width int) RETURNS text
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT rtrim(regexp_replace(words, format('(.{1,%s})(?: |$)', width), E'\\1\n', 'g'), E'\n')
$$;
COMMENT ON FUNCTION jmsq._wrap IS 'Internal: breaks a text into lines.';

-- A call shows its required arguments, and a purpose leaves out what is returned.  Side by side in
-- psql they take 80 columns.
CREATE OR REPLACE FUNCTION jmsq.help(word text = NULL) RETURNS TABLE (call text, purpose text)
    STABLE ROWS 50 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT jmsq._wrap(format('jmsq.%s(%s)', p.proname, concat_ws(', ',
                          nullif(array_to_string(p.proargnames[:p.pronargs - p.pronargdefaults], ', '), ''),
                          CASE WHEN p.pronargdefaults > 0 THEN '...' END)), 36),
           jmsq._wrap(purpose, 39)
      FROM pg_proc p
      JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e'),
           regexp_replace(obj_description(p.oid, 'pg_proc'), '(;|, and returns) .*', '.') purpose
     WHERE p.pronamespace = 'jmsq'::regnamespace AND p.proname NOT LIKE '\_%'
       AND strpos(translate(lower(format('jmsq.%s() %s', p.proname, purpose) COLLATE "C"), '_-', '  '),
                  translate(lower(btrim(coalesce(word, ''), E' \t\r\n') COLLATE "C"), '_-', '  ')) > 0
     ORDER BY p.proname
$$;
COMMENT ON FUNCTION jmsq.help IS 'Lists the calls whose name or purpose has a word.';
