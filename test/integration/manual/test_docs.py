"""The manual's code runs, and its links lead somewhere."""

import re

import pytest

from helpers.manual import FENCE, MANUAL, blocks, example, name_of
from helpers.support import REPOSITORY, column

EXAMPLES = ["docs/examples", "java/examples", "java/src/test/java/example"]
SUFFIXES = {".go", ".java", ".js", ".py"}


def runnable_sql(page):
    return "".join(b.code for b in blocks(page) if b.language == "sql" and not b.runner)


def squeezed(code):
    return " ".join(code.split())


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


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_all_other_code_is_an_excerpt_of_an_example_or_names_its_test(page):
    sources = [path for folder in EXAMPLES for path in (REPOSITORY / folder).rglob("*")]
    programs = [squeezed(path.read_text()) for path in sources if path.suffix in SUFFIXES]
    for block in blocks(page):
        if block.runner:
            (runner,) = REPOSITORY.glob(f"test/integration/*/{block.runner}")
            assert name_of(page) in runner.read_text()
        elif block.language not in ("sql", "sh", "mermaid", ""):
            assert any(squeezed(block.code) in program for program in programs), block.code


def test_the_sample_of_a_test_passes(conn, connect, make_role):
    sample = {}
    exec(example("docs/testing.md", "def test_"), sample)
    sample["test_a_role_needs_a_grant_to_receive"](conn, connect, make_role)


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
