"""pg_upgrade and ALTER EXTENSION UPDATE keep messages, rights and wake-ups."""

from helpers.lifecycle import Estate, notified, take_bodies
from helpers.support import column, rows

CATALOG = """
    SELECT pg_describe_object(d.classid, d.objid, 0),
           (SELECT array_agg(item::text ORDER BY item::text)
              FROM unnest(coalesce(c.relacl, p.proacl)) item),
           c.reloptions, c.relpersistence, p.prosrc, p.proconfig,
           pg_get_function_arguments(p.oid),
           ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index
                  WHERE indrelid = c.oid ORDER BY 1),
           ARRAY(SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger
                  WHERE tgrelid = c.oid ORDER BY 1),
           e.extcondition[array_position(e.extconfig, c.oid)]
      FROM pg_extension e
      JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
      LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (d.classid, d.objid)
      LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
     WHERE e.extname = 'jmsq' AND d.classid <> 'pg_type'::regclass
     ORDER BY 1"""


def test_pg_upgrade_keeps_everything(make_cluster, newer_installation):
    old = make_cluster()
    old.sql("CREATE ROLE app LOGIN")
    estate = Estate.build(old.connect, "app")
    old.stop()

    new = make_cluster(installation=newer_installation, start=False)
    upgrade = new.run_as_server(
        "pg_upgrade",
        *("--old-bindir", old.bindir, "--old-datadir", old.datadir),
        *("--new-bindir", new.bindir, "--new-datadir", new.datadir),
        *("--username", "postgres", "--socketdir", new.directory, "--no-sync"),
        check=False,
    )
    logs = new.datadir.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log")
    assert upgrade.returncode == 0, upgrade.stdout + "".join(f.read_text()[-2000:] for f in logs)
    new.start()
    estate.assert_lives_on(new.connect)

    new.sql("CREATE DATABASE fresh")
    new.sql("CREATE EXTENSION jmsq", dbname="fresh")
    with new.connect() as upgraded, new.connect("fresh") as fresh:
        assert rows(upgraded, CATALOG) == rows(fresh, CATALOG)


def test_every_version_updates_to_what_a_fresh_install_has(conn, connect, make_database):
    versions = "SELECT version FROM pg_available_extension_versions WHERE name = 'jmsq'"
    assert "1.0" in column(conn, versions)
    for version in column(conn, versions):
        database = make_database(extension=False)
        admin, listener = connect(database), connect(database)
        admin.execute(f"CREATE EXTENSION jmsq VERSION '{version}'")
        admin.execute("SELECT jmsq.send('orders', 'before')")
        listener.execute("SELECT jmsq.listen('mail')")

        admin.execute("ALTER EXTENSION jmsq UPDATE")
        assert rows(admin, CATALOG) == rows(conn, CATALOG)
        assert take_bodies(listener, "orders") == ["before"]
        with notified(listener, "mail"):
            admin.execute("SELECT jmsq.send('mail', 'after')")
