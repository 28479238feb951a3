"""The reference leaves nothing out, and its types and defaults are the catalog's."""

import re

from helpers.support import REPOSITORY, rows

REFERENCE = (REPOSITORY / "docs/reference.md").read_text()

SPELLINGS = {
    r"\btimestamp with time zone": "timestamptz",
    r"\bdouble precision": "float8",
    r"\binteger": "int",
    r"::[\w\[\]]+|\bIN(OUT)? ": "",
    r"'(-\d+)'": r"\1",
    " DEFAULT ": " = ",
}

# So many arguments come first, and the rest have a table.
LEADING = {"send": 2, "send_batch": 2, "send_returning": 2, "publish": 2, "configure": 1}

FUNCTIONS = r"""
    SELECT proname, pg_get_function_arguments(oid), coalesce(pg_get_function_result(oid), 'void')
      FROM pg_proc WHERE pronamespace = 'jmsq'::regnamespace AND proname NOT LIKE '\_%'"""
COLUMNS = """
    SELECT relname, attname, format_type(atttypid, NULL)
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
     WHERE relnamespace = 'jmsq'::regnamespace AND relkind = %s"""


def spelt(text):
    for catalogs, ours in SPELLINGS.items():
        text = re.sub(catalogs, ours, text)
    return text


def signature(name, arguments, result):
    arguments = spelt(arguments).split(", ")
    if name in LEADING:
        arguments[LEADING[name]:] = ["..."]
    if name == "peek":
        result = "TABLE(..., " + result.rpartition(", ")[2]
    call = f"`jmsq.{name}({', '.join(arguments)})`"
    return call if result == "void" else f"{call} → `{spelt(result)}`"


def typed_rows():
    """Each name and type of the tables whose second column is a type, in order."""
    found = re.findall(r"^\| (`[\w`, ]+`) \| `([\w\[\]]+)` \|", REFERENCE, re.M)
    return [f"{name} {type}" for names, type in found for name in re.findall(r"\w+", names)]


def test_it_gives_every_function_with_its_types_and_defaults(conn):
    functions = rows(conn, FUNCTIONS)
    assert [s for f in functions if (s := signature(*f)) not in REFERENCE] == []
    documented = set(re.findall(r"^\| .*?`jmsq\.(\w+)\(", REFERENCE, re.M))
    assert documented <= {name for name, _, _ in functions}


def test_it_gives_the_options_of_sends_and_queues_in_order(conn):
    for name, arguments, _ in rows(conn, FUNCTIONS):
        if name in LEADING:
            options = [a.partition(" = ")[0] for a in spelt(arguments).split(", ")[LEADING[name]:]]
            documented = iter(typed_rows())
            assert all(option in documented for option in options), name


def test_it_gives_every_column_with_its_type(conn):
    of_message = {f"{name} {spelt(type)}" for _, name, type in rows(conn, COLUMNS, ["c"])}
    assert "receipt text" in of_message and of_message <= set(typed_rows())

    views = dict(re.findall(r"^\| `jmsq\.(\w+)` \| (.*)", REFERENCE, re.M))
    missing = [
        (view, name)
        for view, name, type in rows(conn, COLUMNS, ["v"])
        if f"`{name} {spelt(type)}`" not in views[view]
        and not (view == "destinations" and f"{name} {spelt(type)}" in typed_rows())
    ]
    assert missing == []


def test_it_gives_every_setting_with_its_default(conn):
    conn.execute("SELECT jmsq.channel('any')")
    query = "SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'jmsq.%'"
    documented = re.findall(r"^\| `(jmsq\.\w+)` \| `(\w+)` \|", REFERENCE, re.M)
    assert dict(documented) == dict(rows(conn, query))


def test_it_explains_every_error_of_its_own():
    header = (REPOSITORY / "src/base/errors.h").read_text()
    defined = [re.sub(r"\W", "", code) for code in re.findall(r"MAKE_SQLSTATE(\(.*\))", header)]
    assert re.findall(r"^\| `(JQ\d+)` \|", REFERENCE, re.M) == defined
