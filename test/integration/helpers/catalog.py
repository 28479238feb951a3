"""What the system catalogs say of the extension, in a form that two databases can compare."""

from typing import Any

from helpers.support import Connection, rows

MEMBERS = """
    WITH member AS (
        SELECT d.classid, d.objid, pg_describe_object(d.classid, d.objid, 0) AS name,
               CASE WHEN d.classid = 'pg_class'::regclass
                    THEN e.extcondition[array_position(e.extconfig, d.objid)] END AS dump_condition
          FROM pg_extension e
          JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
         WHERE e.extname = 'jmsq' AND d.classid <> 'pg_conversion'::regclass
           AND NOT EXISTS (SELECT FROM pg_type  -- which only some server versions list
                            WHERE (tableoid, oid) = (d.classid, d.objid)
                              AND (typcategory = 'A' OR typrelid IN (SELECT oid FROM pg_class
                                                                    WHERE relkind <> 'c')))),
    relation AS (
        SELECT m.name, c.* FROM member m JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        UNION ALL
        SELECT m.name, c.* FROM member m JOIN pg_class c ON c.reltype = objid
         WHERE classid = 'pg_type'::regclass),
    function AS (
        SELECT m.name, p.* FROM member m JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid))
"""

FACTS = {
    "version": "SELECT extversion FROM pg_extension WHERE extname = 'jmsq'",
    "members": """SELECT name, dump_condition, obj_description(objid, classid::regclass::name)
                    FROM member""",
    "relations": """SELECT r.name, r.relpersistence, r.relreplident, r.reloptions,
                           toast.reloptions, pg_get_viewdef(r.oid)
                      FROM relation r LEFT JOIN pg_class toast ON toast.oid = r.reltoastrelid""",
    "columns": """SELECT name, attnum, attname, format_type(atttypid, atttypmod), attnotnull,
                         attstorage, attcollation, pg_get_expr(adbin, adrelid)
                    FROM relation r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0
                    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)""",
    "constraints": """SELECT name, pg_get_constraintdef(c.oid)
                        FROM relation r JOIN pg_constraint c ON conrelid = r.oid""",
    "types": """SELECT name, typtype, typlen, typinput::text, typoutput::text, typreceive::text,
                       typsend::text, format_type(typbasetype, typtypmod), typnotnull,
                       ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint
                              WHERE contypid = t.oid ORDER BY 1),
                       ARRAY(SELECT enumlabel FROM pg_enum
                              WHERE enumtypid = t.oid ORDER BY enumsortorder)
                  FROM member JOIN pg_type t ON (t.tableoid, t.oid) = (classid, objid)""",
    "sequences": """SELECT name, to_jsonb(s) - 'seqrelid'
                      FROM relation r JOIN pg_sequence s ON seqrelid = r.oid""",
    "event triggers": """SELECT name, evtevent, evtfoid::regproc::text, evtenabled, evttags
                           FROM member JOIN pg_event_trigger t
                             ON (t.tableoid, t.oid) = (classid, objid)""",
    "indexes": """SELECT pg_get_indexdef(indexrelid), indisprimary, indisvalid
                    FROM relation JOIN pg_index ON indrelid = oid""",
    "triggers": """SELECT pg_get_triggerdef(t.oid), tgenabled
                     FROM relation r JOIN pg_trigger t ON tgrelid = r.oid""",
    "functions": "SELECT pg_get_functiondef(oid) FROM function",
    "rights": """SELECT name, item::text
                   FROM (SELECT name, coalesce(relacl, acldefault('r', relowner)) FROM relation
                         UNION ALL
                         SELECT name, coalesce(proacl, acldefault('f', proowner)) FROM function
                         UNION ALL
                         SELECT 'schema', nspacl FROM pg_namespace WHERE nspname = 'jmsq'
                        ) granted (name, acl), unnest(acl) item""",
}


def catalog(conn: Connection) -> dict[str, list[Any]]:
    conn.execute("SET jit = off")
    facts = {kind: sorted(rows(conn, f"{MEMBERS} {q}"), key=repr) for kind, q in FACTS.items()}
    assert all(facts.values())
    return facts
