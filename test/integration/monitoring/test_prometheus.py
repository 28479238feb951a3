"""The queries in docs/examples/prometheus run in the real exporter, and the alert rules fire."""

import http.client
import re
import shutil
import subprocess

import pytest

from helpers.support import REPOSITORY, free_port, wait_until

pytestmark = pytest.mark.drivers

EXAMPLES = REPOSITORY / "docs/examples/prometheus"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def scrape(port):
    """The samples as {(metric, label values...): value}, or None if nothing listens yet."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        text = response.read().decode()
    except ConnectionRefusedError:
        return None
    finally:
        connection.close()
    assert response.status == 200, text
    return {
        (metric, *re.findall(r'(?:queue|severity)="((?:[^"\\]|\\.)*)"', labels)): float(value)
        for metric, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE)
    }


@pytest.fixture
def exporter(cluster, database, make_role):
    """The loopback port of an exporter whose role has only pg_monitor."""
    port = free_port()
    role = make_role(options="IN ROLE pg_monitor")
    process = subprocess.Popen(
        [
            program("prometheus-postgres-exporter"),
            f"--web.listen-address=127.0.0.1:{port}",
            f"--extend.query-path={EXAMPLES / 'queries.yaml'}",
            "--disable-default-metrics",
            "--disable-settings-metrics",
            "--no-collector.bgwriter",
            "--no-collector.database",
        ],
        env={"DATA_SOURCE_NAME": f"{cluster.conninfo(database, role)} sslmode=disable"},
    )
    try:
        wait_until(lambda: scrape(port), what="the exporter to listen")
        yield port
    finally:
        process.kill()
        process.wait()


def test_the_exporter_serves_every_metric_that_the_rules_use(conn, exporter):
    conn.execute("SELECT jmsq.send_batch('orders', ARRAY['a', 'b', 'c', 'd', 'e'])")
    conn.execute("SELECT jmsq.send('orders', 'f', delay_ms => 3600000)")
    conn.execute("SELECT jmsq.receive('orders')")
    conn.execute("SELECT jmsq.reject(receipt) FROM jmsq.receive('orders', lease_ms => 60000)")
    conn.execute("SELECT jmsq.receive('orders', lease_ms => 3600000)")
    conn.execute("""SELECT jmsq.publish('the "news"', 'x')""")

    samples = scrape(exporter)
    assert samples[("pg_exporter_last_scrape_error",)] == 0
    orders = {key[0]: value for key, value in samples.items() if key[1:] == ("orders",)}
    assert orders.pop("jmsq_oldest_ready_age_seconds") > 0
    assert orders.pop("jmsq_latency_wait_seconds_total") > 0
    assert orders.pop("jmsq_latency_work_seconds_total") > 0
    assert {name: value for name, value in orders.items() if "_flow_" not in name} == {
        "jmsq_ready": 2,
        "jmsq_delayed": 1,
        "jmsq_in_flight": 1,
        "jmsq_waiting_consumers": 0,
        "jmsq_sent_total": 6,
        "jmsq_delivered_total": 3,
        "jmsq_acknowledged_total": 1,
        "jmsq_redelivered_total": 0,
        "jmsq_expired_total": 0,
        "jmsq_dead_lettered_total": 1,
        "jmsq_unrouted_total": 0,
        "jmsq_latency_waits_total": 3,
        "jmsq_latency_settled_total": 2,
    }
    assert samples["jmsq_unrouted_total", r"the \"news\""] == 1
    assert samples["jmsq_oldest_ready_age_seconds", r"the \"news\""] == 0
    assert samples["jmsq_health_findings", "warning"] == 1
    assert samples["jmsq_health_findings", "error"] == 0

    used = set(re.findall(r"\bjmsq_\w+", (EXAMPLES / "alerts.yaml").read_text()))
    assert used and used <= {key[0] for key in samples}


def test_the_metrics_know_limits_tenants_history_schedules_and_handlers(conn, exporter):
    conn.execute(
        """SELECT jmsq.configure('mail', max_in_flight => 1, rate => 30, rate_period_ms => 60000,
                                 tenant_property => 't', retention_ms => 1500);
           SELECT jmsq.send('mail', n, properties => jsonb_build_object('t', n > 2))
             FROM generate_series(1, 6) n;
           SELECT jmsq.schedule('nightly', '@yearly', 'reports', 'go'::text);
           CREATE FUNCTION work(jmsq.message) RETURNS void LANGUAGE sql AS '';
           SELECT jmsq.handle('jobs', 'work', workers => 2)"""
    )
    conn.execute("SELECT jmsq.receive('mail')")
    conn.execute("SELECT jmsq.receive('mail', lease_ms => 3600000)")
    samples = scrape(exporter)
    assert samples[("pg_exporter_last_scrape_error",)] == 0
    mail = {key[0]: value for key, value in samples.items() if key[1:] == ("mail",)}
    assert {name[len("jmsq_flow_"):]: mail[name] for name in mail if "_flow_" in name} == {
        "held_by_limit": 1,
        "held_by_group": 0,
        "held_by_pause": 0,
        "max_in_flight": 1,
        "rate_per_second": 0.5,
        "tenants": 2,
        "largest_tenant_ready": 3,
        "retention_seconds": 1.5,
    }
    assert samples[("jmsq_history_bytes",)] > 0
    assert (samples[("jmsq_schedules_defined",)], samples[("jmsq_schedules_failing",)]) == (1, 0)
    assert samples["jmsq_handler_workers", "jobs"] == 2


def test_each_alert_fires_when_it_should():
    cases = REPOSITORY / "test/integration/monitoring/prometheus_alerts.yaml"
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)
