"""What the console refuses, and what it spares the database, through Flask's test client."""

import re

import pytest

from jmsq.console import logins, readings, remedies, state
from jmsq.console.actions import ACTIONS
from jmsq.console.app import create_app
from jmsq.console.server import Server


def field(page, name):
    return re.search(rf'name="{name}" value="(.*?)"', page.text)[1]


def post(client, path, headers=None, **form):
    return client.post(
        path, data={"csrf": field(client.get("/login"), "csrf"), **form}, headers=headers
    )


def log_in(app, role, password=None, path="/login"):
    client = app.test_client()
    return client, post(client, path, role=role, password=role if password is None else password)


@pytest.fixture
def app(conn, monkeypatch):
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 60)
    return create_app(Server.at(""), ["http://queues.example"])


@pytest.fixture
def client(app, conn, make_login):
    conn.execute("SELECT jmsq.send('q', 'x')")
    return log_in(app, make_login())[0]


def test_no_page_opens_without_a_login(app):
    for rule in app.url_map.iter_rules():
        if rule.endpoint not in ("static", "login.form") and "GET" in rule.methods:
            response = app.test_client().get(rule.rule.replace("<action>", "purge"))
            assert response.status_code == 303 and response.location.startswith("/login")


def test_the_console_lends_none_of_its_own_access(app, conn, make_login, monkeypatch):
    role = make_login()
    monkeypatch.setenv("PGPASSWORD", role)
    for name, password in [(role, ""), (role, "wrong"), ("", role), (f"x user={role}", role)]:
        assert log_in(app, name, password)[1].status_code == 403

    trusted = conn.info.user
    assert "did not ask for this role" in log_in(app, trusted)[1].text
    assert log_in(create_app(Server.at("", trusts=True)), trusted)[1].status_code == 303


def test_a_role_does_not_choose_the_database(monkeypatch):
    monkeypatch.delenv("PGDATABASE", raising=False)
    assert Server.at("user=shop").options["dbname"] == "shop"


def test_a_queue_whose_messages_all_failed_leads_to_the_cause(app, make_login, failed_handler):
    page = log_in(app, make_login("browse"))[0].get("/queue?name=q").text
    assert "1 dead letter in q.DLQ" in page and "division by zero" in page
    assert 'href="/dead-letters?queue=q.DLQ"' in page


def test_a_monitor_sees_how_many_dead_letters_and_what_it_lacks(app, make_login, failed_handler):
    page = log_in(app, make_login("", "IN ROLE pg_monitor"))[0].get("/dead-letters").text
    assert re.search(r'q\.DLQ</a> <span class="tag error">1<', page)
    assert "takes the right <b>browse</b> on q.DLQ" in page and "no right on some queues" in page
    assert "division by zero" not in page

    page = log_in(app, make_login("browse"))[0].get("/dead-letters").text
    assert "division by zero" in page and "no right" not in page


def test_guessing_is_slowed(app, make_login):
    role = make_login()
    statuses = [log_in(app, role, "wrong")[1].status_code for _ in range(logins.MOST_REFUSALS + 1)]
    assert statuses[-2:] == [403, 429]


def test_a_login_ends_with_its_password_or_on_request(app, conn, make_login, monkeypatch):
    role = make_login()
    first, second = log_in(app, role)[0], log_in(app, role)[0]
    cookie = first.get_cookie("jmsq")
    assert cookie.http_only and cookie.same_site == "Lax"
    post(first, "/logout")
    first.set_cookie("jmsq", cookie.value)
    assert [first.get("/").status_code, second.get("/").status_code] == [303, 200]

    monkeypatch.setattr(logins, "CHECK_SECONDS", 0)
    conn.execute(f"ALTER ROLE {role} PASSWORD 'new'")
    assert second.get("/").location == "/login"


@pytest.mark.parametrize("back", ["//other.example", "/%5Cother.example", "/%09/other.example"])
def test_a_login_leads_to_no_other_site(app, make_login, back):
    assert log_in(app, make_login(), path=f"/login?back={back}")[1].location == "/"


def test_only_its_own_host_names_are_served(app):
    def status(host):
        return app.test_client().get("/login", headers={"Host": host}).status_code

    assert {status(h) for h in ["localhost:9", "127.0.0.1", "[::1]:80", "queues.example"]} == {200}
    assert {status(h) for h in ["other.example", "localhost.other.example"]} == {400}
    policy = app.test_client().get("/login").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_an_action_takes_a_post_from_the_console_itself(client, conn):
    path = "/do/pause?destination=q"
    assert client.get(path).status_code == 405
    assert client.post(path).status_code == 403
    assert client.post(path, data={"csrf": "é"}).status_code == 403
    for origin in ["http://other.example", "null", "http://localhost:9"]:
        assert post(client, path, {"Origin": origin}).status_code == 403
    assert conn.execute("SELECT paused FROM jmsq.destinations").fetchall() == [(False,)]
    assert post(client, path, {"Origin": "http://localhost"}).status_code == 303
    assert conn.execute("SELECT paused FROM jmsq.destinations").fetchall() == [(True,)]


def test_the_server_refuses_what_the_role_may_not_do(app, conn, make_login, browse):
    conn.execute("SELECT jmsq.send('q', 'x')")
    reader = log_in(app, make_login("browse"))[0]
    for action in ["pause", "amend", "send", "retry_now", "reschedule"]:
        response = post(reader, f"/do/{action}", destination="q", id="1", body="y", priority="1")
        assert response.status_code == 403 and "ermission denied" in response.text
    assert reader.get("/confirm/purge?destination=q").status_code == 403
    assert browse() == ["x"]


def test_what_destroys_is_confirmed_once_by_whoever_saw_it(app, client, make_login, browse):
    for name in [name for name, action in ACTIONS.items() if action.question]:
        assert post(client, f"/do/{name}", destination="q", id="1").status_code == 400
    token = field(client.get("/confirm/purge?destination=q"), "token")
    assert post(log_in(app, make_login())[0], "/confirm", token=token).status_code == 409
    assert browse() == ["x"]
    assert [post(client, "/confirm", token=token).status_code for _ in range(2)] == [303, 409]
    assert browse() == []


def test_unsubscribing_deletes_no_more_than_was_counted(client, conn, browse):
    def unsubscribe(**form):
        token = field(client.get("/confirm/unsubscribe?name=s"), "token")
        conn.execute("SELECT jmsq.publish('t', 'late')")
        return post(client, "/confirm", token=token, **form).status_code

    conn.execute("SELECT jmsq.subscribe('t', 's'), jmsq.publish('t', 'shown'), jmsq.detach('s')")
    assert unsubscribe() == 409
    assert browse(queue="s") == ["shown", "late"]
    assert unsubscribe(with_later="on") == 303
    assert conn.execute("TABLE jmsq.subscriptions").fetchall() == []


def test_a_remedy_gives_buttons_only_for_its_own_subject(app):
    remedy = "Run jmsq.resume('a''s jmsq.pause(''b'')'), jmsq.purge('b') or jmsq.drop('a')."
    with app.test_request_context():
        (button,) = remedies.buttons(remedy, "a's jmsq.pause('b')", ["manage"])
    assert (button.action, button.given) == ("resume", {"destination": "a's jmsq.pause('b')"})


def test_bad_input_gets_a_sentence(client, conn):
    conn.execute("SELECT jmsq.send('q', 'far', deliver_at => '20000-01-01')")
    imported = (
        """SELECT jmsq.restore('q.DLQ', ARRAY[json_populate_record(NULL::jmsq.message, %s)])"""
    )
    conn.execute(
        imported, ['{"properties": {"JMS_jmsq_reason": "odd", "JMS_jmsq_dead_at": "n/a"}}']
    )
    for path, status, words in [
        ("/dead-letters", 200, "odd"),
        ("/queue?name=qq", 404, "does not exist"),
        ("/queue", 404, "name"),
        ("/queue?name=q%00", 400, "U+0000"),
        ("/queue?name=q&state=odd", 200, "Use ready, delayed"),
        ("/queue?name=q&page=99999999999999999999", 200, "No message matches."),
        ("/?page=-1&sort=odd&endpoint=x&_external=1", 200, "Queues"),
        ("/message?queue=q&id=abc", 400, "is a number"),
        ("/message?queue=q&id=9", 404, "not in the queue"),
        ("/message?queue=q&id=ID:2", 200, "far"),
        ("/confirm/purge?destination=q&selector=", 400, "Selector is NULL or empty"),
        ("/nowhere", 404, "no such page"),
    ]:
        response = client.get(path)
        assert (response.status_code, words in response.text) == (status, True), path
    assert "4 MB" in post(client, "/do/send", destination="q", body="x" * 5_000_000).text
    down = create_app(Server.at("host=/nonexistent"))
    assert "Check that the server is running" in log_in(down, "anyone")[1].text


def test_a_large_body_makes_no_large_page(client, conn):
    conn.execute("SELECT jmsq.send('q', repeat('é', 5000000)), jmsq.send('q', '\\x00ff'::bytea)")
    assert len(client.get("/queue?name=q").data) < 20_000
    page = client.get("/message?queue=q&id=2")
    assert len(page.data) < 80_000 and "This is the first 64 kB." in page.text
    assert "00 ff" in client.get("/message?queue=q&id=3").text


def test_open_pages_share_their_queries_by_role(app, conn, make_login, monkeypatch):
    conn.execute("SELECT jmsq.send('private', 'x')")
    role = make_login()
    colleagues, stranger = [log_in(app, role)[0] for _ in range(3)], log_in(app, make_login(""))[0]
    connections, connect = [], Server.connect
    monkeypatch.setattr(
        Server, "connect", lambda *a, **k: connections.append(1) or connect(*a, **k)
    )
    monkeypatch.setattr(state, "FOR_AN_OPEN_PAGE", readings.Pace(0, 600))
    monkeypatch.setattr(logins, "CHECK_SECONDS", 600)
    update = {state.LIVE_HEADER: "health summary queues"}
    for client in colleagues * 3:
        assert "private" in client.get("/", headers=update).text
    assert len(connections) == 2
    assert 0 < float(client.get("/", headers=update).headers[state.REST_HEADER]) <= 600
    assert "private" not in stranger.get("/", headers=update).text


def test_a_page_goes_out_without_a_slow_reading_and_gets_it_later(client, conn, monkeypatch):
    with conn.transaction():
        conn.execute("LOCK jmsq.stored_message")
        monkeypatch.setattr(state, "PATIENCE_SECONDS", 0)
        assert 'data-live="waiting"' in client.get("/").text
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 60)
    assert "/queue?name=q" in client.get("/", headers={state.LIVE_HEADER: "queues"}).text
