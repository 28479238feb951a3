"""The manual's SQL runs, its links lead somewhere, and its reference leaves nothing out."""

import re

import pytest

from helpers.support import REPOSITORY, column, rows

MANUAL = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
REFERENCE = (REPOSITORY / "docs/reference.md").read_text()

FENCE = re.compile(r"^(<!-- not run -->\n)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def runnable_sql(page):
    blocks = FENCE.findall(page.read_text())
    return "".join(code for not_run, language, code in blocks if language == "sql" and not not_run)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(page):
    """Each relative link, as a path and an anchor."""
    for link in re.findall(r"\]\(([^)\s:]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", filter(runnable_sql, MANUAL), ids=name_of)
def test_the_sql_on_a_page_runs(page, cluster, database, conn, roles_to_drop):
    roles = set(column(conn, "SELECT oid FROM pg_roles"))
    try:
        psql = cluster.run(
            *("psql", "--no-psqlrc", "--echo-queries", "--set=ON_ERROR_STOP=on"),
            input="SET statement_timeout = '60s';\n" + runnable_sql(page),
            dbname=database,
            check=False,
        )
    finally:
        roles_to_drop.extend(set(column(conn, "SELECT oid FROM pg_roles")) - roles)
    print(psql.stdout)
    assert psql.returncode == 0, psql.stderr


@pytest.mark.parametrize("page", [*MANUAL, *REPOSITORY.glob("src/*.md")], ids=name_of)
def test_the_links_on_a_page_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(REPOSITORY / "README.md")}
    assert set(REPOSITORY.glob("docs/*.md")) - linked == set()


def test_the_reference_gives_every_function_with_its_arguments_in_order(conn):
    functions = rows(
        conn,
        r"""SELECT proname, coalesce(proargnames[1:pronargs], '{}') FROM pg_proc
             WHERE pronamespace = 'jmsq'::regnamespace AND proname NOT LIKE '\_%'""",
    )
    documented = dict(re.findall(r"^\| .*?`jmsq\.(\w+)\((.*?)\)`", REFERENCE, re.M))
    documented.update(re.findall(r"`, `jmsq\.(\w+)\((.*?)\)` \|", REFERENCE))
    assert documented.keys() == dict(functions).keys()

    for name, arguments in functions:
        listed = re.findall(r"\w+", documented[name])
        if documented[name].endswith("..."):  # the rest have a table, with a row each
            rest = arguments[len(listed):]
            listed += list(dict.fromkeys(
                found for found in re.findall(r"^\| `(\w+)` \| `", REFERENCE, re.M) if found in rest
            ))
        assert listed == arguments, name


def test_the_reference_names_every_view_and_column(conn):
    relations = rows(
        conn,
        """SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            WHERE relnamespace = 'jmsq'::regnamespace AND relkind IN ('v', 'c')""",
    )
    names = {f"jmsq.{relation}" for relation, _ in relations} | {name for _, name in relations}
    assert {"jmsq.stats", "jmsq.message", "receipt"} <= names
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


def test_the_reference_gives_every_setting_with_its_default(conn):
    conn.execute("SELECT jmsq.channel('any')")
    query = "SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'jmsq.%'"
    documented = re.findall(r"^\| `(jmsq\.\w+)` \| `(\w+)` \|", REFERENCE, re.M)
    assert dict(documented) == dict(rows(conn, query))


def test_the_reference_explains_every_error_of_its_own():
    header = (REPOSITORY / "src/base/errors.h").read_text()
    defined = [re.sub(r"\W", "", code) for code in re.findall(r"MAKE_SQLSTATE(\(.*\))", header)]
    assert re.findall(r"^\| `(JQ\d+)` \|", REFERENCE, re.M) == defined
