/*
 * Appends optional arguments, result columns or both to a function, for CREATE OR REPLACE to take
 * over.  The function keeps its OID, and so its privileges and all that calls it, which dropping
 * it would lose.  Stored calls hold only the arguments that were written; the planner adds the
 * defaults.
 */
CREATE PROCEDURE jmsq._extend_function(released regproc, arguments text = NULL, columns text = NULL)
    LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION jmsq._pattern(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                   concat_ws(', ', nullif(pg_get_function_arguments(released), ''), arguments),
                   regexp_replace(pg_get_function_result(released), '\)$',
                                  concat(', ' || columns, ')')),
                   'BEGIN END');
    UPDATE pg_proc f
       SET pronargs = p.pronargs, pronargdefaults = p.pronargdefaults, proargtypes = p.proargtypes,
           proallargtypes = p.proallargtypes, proargmodes = p.proargmodes,
           proargnames = p.proargnames, proargdefaults = p.proargdefaults
      FROM pg_proc p
     WHERE f.oid = released AND p.oid = to_regproc('jmsq._pattern');
    DROP FUNCTION jmsq._pattern;
END
$$;
