"""The console in Chromium, as roles with different rights."""

import re
import shutil
import subprocess
import sys
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<img src=x onerror=alert(1)>'\"{{7}}"
NAME = "<b>a/../b?c=1&d 'e' \\ {x} %s"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.fail("chromium is not on PATH; `make setup` installs it")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser, conn, make_login):
    """visit(path, rights) logs in by keyboard, as a new role, and gives the page at that path."""
    faults = []
    command = [sys.executable, "-m", "jmsq", "console", "--port", "0"]
    console = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    address = re.search(r"http://127\.0\.0\.1:\d+", console.stdout.readline())[0]

    def open_page(path="/", rights="all", options="", **context):
        role = make_login(rights, options)
        page = browser.new_context(base_url=address, **context).new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(path)
        expect(page.get_by_label("Role")).to_be_focused()
        for key in ("Tab", "Enter"):
            page.keyboard.type(role)
            page.keyboard.press(key)
        expect(page.get_by_role("banner")).to_contain_text(role)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    console.terminate()
    assert (console.communicate()[1], faults) == ("", [])


def press(scope, label):
    """A link or a button. The pointer then leaves, since a region under it is not updated."""
    controls = scope.locator("a, button, summary")
    controls.filter(has_text=re.compile(rf"^\s*{re.escape(label)}…?\s*$")).first.click()
    controls.page.mouse.move(0, 0)


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def kill(conn, queue, reason, count=1):
    conn.execute("SELECT jmsq.send(%s, 'x') FROM generate_series(1, %s)", [queue, count])
    receive = "jmsq.receive(%s, lease_ms => 60000, max_messages => 100)"
    conn.execute(f"SELECT jmsq.reject(receipt, %s) FROM {receive}", [reason, queue])


def add_one_of_everything(conn, name, text):
    """Gives the path of every page."""
    given = {"name": name, "text": text}
    conn.execute(
        "SELECT jmsq.configure(%s, tenant_property => 't', retention_ms => 600000)", [name]
    )
    kill(conn, name, text)
    for statement in [
        "SELECT jmsq.send(%(name)s, %(text)s::text, type => %(text)s, group_id => %(text)s,"
        " properties => jsonb_build_object('t', %(text)s::text, 'JMS_jmsq_join', %(name)s::text))"
        " FROM generate_series(1, 2)",
        "SELECT jmsq.receive(%(name)s, lease_ms => 600000)",
        "SELECT jmsq.create_topic('t' || %(name)s)",
        "SELECT jmsq.subscribe('t' || %(name)s, 's' || %(name)s, selector => 'a = ''<i>''')",
        "SELECT jmsq.schedule(%(text)s, '@yearly', %(name)s, 'x'::text)",
        "CREATE FUNCTION work(m jmsq.message) RETURNS void LANGUAGE sql AS ''",
        "SELECT jmsq.create_queue('h' || %(name)s), jmsq.handle('h' || %(name)s, 'work')",
    ]:
        conn.execute(statement, given)
    q = quote(name, safe="")
    return [
        *("/", "/problems", "/dead-letters", "/topics", "/schedules", "/handlers", "/barriers"),
        *(f"/queue{tab}?name={q}" for tab in ("", "/consumers", "/tenants", "/settings", "/send")),
        *(f"/message?queue={q}.DLQ&id=1", f"/message?queue={q}&id=3", f"/queue?name={q}.DLQ"),
    ]


def load(page, path):
    page.goto(path)
    expect(page.locator("[data-live=waiting]")).to_have_count(0)


def test_every_page_keeps_text_as_text_and_fits_a_phone(conn, visit):
    paths = add_one_of_everything(conn, NAME + "w" * 120, HOSTILE)
    page = visit(viewport={"width": 360, "height": 700}, color_scheme="dark")
    for path in paths:
        load(page, path)
        says(page, NAME)
        assert page.locator("main img, main i, [role=alert]").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    says(page, HOSTILE)


def test_a_reader_gets_no_button_and_a_monitor_no_message(conn, visit):
    paths = add_one_of_everything(conn, "q", "secret")
    reader, monitor = visit(rights="browse"), visit(rights="", options="IN ROLE pg_monitor")
    for path in paths:
        load(reader, path)
        assert reader.locator("main form[method=post], a[href^='/confirm']").count() == 0, path
        assert reader.get_by_role("alert").count() == 0, path
    says(reader, "secret")
    for path in (paths[0], paths[-2], paths[-1]):
        load(monitor, path)
        assert "secret" not in monitor.content()
    says(monitor, "This takes the right browse on q.DLQ")
    load(monitor, "/")
    expect(monitor.get_by_role("row").filter(has_text="q.DLQ")).to_contain_text("1")


def test_the_overview_is_live_and_can_be_searched_and_sorted(conn, visit):
    page = visit()
    says(page, "All is well.")
    says(page, "No queues yet")
    conn.execute("SELECT jmsq.send('q' || n, 'x') FROM generate_series(1, 60) n")
    conn.execute("SELECT jmsq.send('q59', 'x')")
    names = page.locator("#queues a.name")
    expect(names.first).to_have_text("q59")
    expect(page.locator(".chart .sent .line")).to_have_count(1)
    press(page, "Next")
    expect(names).to_have_count(10)
    page.wait_for_load_state()
    page.keyboard.type("/ Q5 9\n")
    expect(names).to_have_text(["q59"])
    page.goto("/?search=q5")
    press(page, "Name")
    expect(names.first).to_have_text("q5")


def test_each_obstacle_has_a_button_that_removes_it(conn, visit):
    conn.execute("SELECT jmsq.configure(%s, tenant_property => 't', max_in_flight => 1)", [NAME])
    send = "SELECT jmsq.send(%s, 'x', properties => jsonb_build_object('t', %s::text))"
    for tenant in ["a", "a", "a", "it's\\\na"]:
        conn.execute(send, [NAME, tenant])
    conn.execute("SELECT jmsq.pause_tenant(%s, %s)", [NAME, "it's\\\na"])
    receive = "jmsq.receive(%s, lease_ms => 600000)"
    conn.execute(f"SELECT jmsq.release(receipt, 600000) FROM {receive}", [NAME])
    conn.execute(f"SELECT {receive}", [NAME])

    page = visit(f"/queue?name={quote(NAME, safe='')}")
    for label, outcome in [
        ("Double the limit", "Changed the settings"),
        ("Resume the tenant", "Resumed the tenant."),
        ("Retry now", "Ended the wait of 1 message."),
        ("Take back", "Take back what is in flight"),
    ]:
        press(page.locator("#status"), label)
        says(page, outcome)
    press(page, "Take back")
    says(page, "4 messages ready for a consumer")
    press(page, "Pause")
    says(page, "4 messages held by a pause")


def test_dead_letters_go_back_by_one_by_cause_and_all(conn, visit, browse):
    kill(conn, "q", "it's\nbroken", 3)
    kill(conn, "q", None, 2)
    kill(conn, "q", "other")
    page = visit()
    press(page, "See the causes")
    expect(page.locator(".causes b")).to_have_text(["3", "2", "1"])
    press(page.locator(".causes li").first, "Redrive")
    press(page, "Redrive 3 messages")
    says(page, "Sent 3 messages back.")
    press(page.locator(".causes li").first, "See them")
    press(page.get_by_role("table"), "Redrive")
    says(page, "Sent message 4 back.")
    page.goto("/")
    press(page, "Redrive all")
    press(page, "Redrive 2 messages")
    says(page, "All is well.")
    assert len(browse()) == 6


def test_purge_deletes_only_what_it_showed(conn, visit, browse):
    conn.execute("SELECT jmsq.send('q', n, priority => n) FROM generate_series(1, 5) n")
    page = visit("/queue?name=q")
    page.get_by_label("Selector").fill("JMSPriority >> 2")
    press(page, "Filter")
    expect(page.get_by_role("alert")).to_contain_text("elector")
    page.get_by_label("Selector").fill("JMSPriority > 2")
    press(page, "Filter")
    press(page.locator("#content"), "Purge")
    says(page, "Delete 3 messages from q?")
    conn.execute("SELECT jmsq.send('q', 'late', priority => 9)")
    press(page, "Purge 3 messages")
    says(page, "Deleted 3 messages from q.")
    assert browse() == ["1", "2", "late"]


def test_a_message_is_sent_amended_rescheduled_and_cancelled(conn, visit, browse):
    conn.execute("SELECT jmsq.create_queue('q')")
    page = visit("/queue/send?name=q", rights="send, browse")
    page.get_by_label("Body").fill('{"n":\n1.10}')
    page.get_by_label("Delay").fill("5")
    press(page.locator("form"), "Send")
    expect(page.get_by_role("alert")).to_contain_text("Give a unit")
    page.get_by_label("Delay").fill("5 Minutes")
    press(page.locator("form"), "Send")
    says(page, "Sent message 1 to q.")
    assert browse("body, body_type, state") == [('{"n":\n1.10}', "object", "delayed")]

    press(page.get_by_role("table"), "1")
    says(page, '"n": 1.10')
    press(page, "Amend the body")
    page.get_by_label("Body").fill("[2")
    press(page, "Save the body")
    expect(page.get_by_role("alert")).to_contain_text("json")
    page.get_by_label("Body").fill("[2]")
    press(page, "Save the body")
    says(page, "Amended message 1.")
    press(page, "Deliver now")
    says(page, "Nothing holds it back")
    press(page, "Amend the properties")
    page.get_by_label("Properties").fill('{"a": 1}')
    press(page, "Save the properties")
    says(page, "Amended message 1.")
    assert browse("body, properties, state") == [("[2]", {"a": 1}, "ready")]

    press(page, "Cancel the message")
    says(page, "Delete 1 message")
    press(page, "Cancel the message")
    says(page, "Cancelled message 1.")
    page.goto("/message?queue=q&id=1")
    says(page, "This message is not in the queue.")


def test_the_lists_have_their_actions(conn, visit):
    add_one_of_everything(conn, "q", "yearly")
    page = visit("/schedules", options="SUPERUSER")
    for path, steps in {
        "/schedules": [
            ("Run now", "Sent message"),
            ("Pause", "Paused the schedule"),
            ("Resume", "Resumed the schedule"),
            ("Delete", "Delete the schedule yearly?"),
            ("Delete", "No schedules yet"),
        ],
        "/handlers": [("Remove", "Remove the handler of hq?"), ("Remove", "No handlers yet")],
        "/barriers": [("Drop", "Drop the barrier q?"), ("Drop", "No barriers yet")],
        "/topics": [("Unsubscribe", "backlog of 0"), ("Unsubscribe", "No subscriptions yet")],
    }.items():
        page.goto(path)
        for label, outcome in steps:
            press(page.get_by_role("main"), label)
            says(page, outcome)

    press(page, "Add a subscription")
    page.get_by_label("Topic or pattern").fill("tq")
    page.get_by_label("Name", exact=True).fill("new")
    press(page, "Subscribe")
    says(page, "Subscribed new to tq.")
    press(page, "Change")
    for setting, value, outcome in [
        ("retention_ms", "2 hours", "Changed the settings"),
        ("selector", "a = 1", "Changed what new gets"),
    ]:
        page.get_by_label(setting, exact=True).fill(value)
        page.keyboard.press("Enter")
        says(page, outcome)
    expect(page.get_by_label("retention_ms", exact=True)).to_have_value("2 h")
    assert conn.execute("SELECT selector FROM jmsq.subscriptions").fetchall() == [("a = 1",)]


def test_an_open_page_says_when_the_server_is_away_and_recovers(conn, admin, visit):
    conn.execute("SELECT jmsq.send('q', 'x')")
    page = visit()
    admin.execute(f"ALTER DATABASE {conn.info.dbname} ALLOW_CONNECTIONS false")
    says(page, "PostgreSQL cannot be reached")
    admin.execute(f"ALTER DATABASE {conn.info.dbname} ALLOW_CONNECTIONS true")
    says(page, "All is well.")
    press(page, "Log out")
    expect(page.get_by_label("Password")).to_be_visible()
