"""The alert rules: under promtool, and in a real Prometheus over workers with real faults."""

import re
import subprocess
from typing import get_args

import pytest
import yaml

from streamfim.config.options import build
from streamfim.config.settings import ServiceSettings
from streamfim.query.freshness import departures, sources, workers
from streamfim.query.freshness.reasons import Code
from streamfim.runtime.metrics import METRICS
from streamfim.worker import status_metrics
from tests.deploy.shipped import DEPLOY, ROOT, Program, Prometheus, alerts, load
from tests.support.processes import WorkerProcess
from tests.support.servers import HOST, free_port, require, wait_until

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs/monitoring.md").read_text()
BASKETS = '{"items": ["a", "b", "c"]}\n{"items": ["a", "d", "e"]}\n{"items": ["a"]}\n'


def table_rows(first_cell):
    lines = re.findall(rf"^\| (`{first_cell}`.*) \|$", MANUAL, re.MULTILINE)
    return [[cell.replace("`", "").strip() for cell in line.split("|")] for line in lines]


@pytest.mark.parametrize(
    "arguments", ["test rules alerts_test.yml", "check config --lint-fatal prometheus.yml kubernetes.yml"]
)
def test_promtool_passes(arguments):
    require("promtool")
    done = subprocess.run(["promtool", *arguments.split()], cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_unit_test_that_fires_and_one_that_does_not():
    cases = [case for test in load("prometheus/alerts_test.yml")["tests"] for case in test["alert_rule_test"]]
    tested = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert tested == {(name, fires) for name in alerts() for fires in (True, False)}


def test_the_manual_lists_every_alert():
    expected = [[name, rule["labels"]["severity"], rule["for"]] for name, rule in alerts().items()]
    assert [row[:3] for row in table_rows(r"Streamfim\w+")] == expected


def test_the_manual_lists_every_metric():
    def labels(metric):
        return ", ".join(metric.labels) + (f": {', '.join(metric.values)}" if metric.values else "")

    expected = [
        [f"streamfim_{name}", one.kind.__name__.lower(), labels(one), one.help] for name, one in METRICS.items()
    ]
    assert table_rows(r"streamfim_\w+") == expected


def test_every_fault_belongs_to_exactly_one_alert():
    selected = [re.findall(r'reason=~?"(.*?)"', rule["expr"]) for rule in alerts().values()]
    codes = [code for patterns in selected for pattern in patterns for code in pattern.split("|")]
    assert sorted(codes) == sorted(set(get_args(Code)) - {"finished"})


def test_the_manual_lists_every_reason():
    section = MANUAL[MANUAL.index("### Reasons") : MANUAL.index("### Workers that stop")]
    assert re.findall(r"(?m)^\| `(\w+)`", section) == list(get_args(Code))


def test_the_unit_tests_assume_the_shipped_intervals_and_the_longest_time_to_notice():
    (group,) = load("prometheus/alerts.yml")["groups"]
    intervals = {
        group["interval"],
        load("prometheus/alerts_test.yml")["evaluation_interval"],
        load("prometheus/prometheus.yml")["global"]["scrape_interval"],
        load("prometheus/kubernetes.yml")["scrape_configs"][0]["scrape_interval"],
    }
    assert intervals == {"5s"}
    defaults = build(ServiceSettings, {})
    heartbeat_ms = 2_000
    noticed_ms = max(
        defaults.takeover + departures.HANDOVER_MS + heartbeat_ms,
        defaults.every + workers.MINER_PATIENCE_MS,
        defaults.every + workers.FAILURE_PATIENCE_MS + heartbeat_ms,
        sources.READER_PATIENCE_MS + heartbeat_ms,
        sources.MISSING_PATIENCE_MS + heartbeat_ms,
        1000 * status_metrics.PATIENCE_S,
    )
    assert noticed_ms / 1000 + status_metrics.PERIOD_S + 5 <= 40


def test_real_faults_raise_their_alerts(tmp_path, redis_server):
    """Pending counts as raised here: how long each must last is promtool's part."""
    require("prometheus")
    config = load("prometheus/prometheus.yml")
    port = free_port()
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    rules = load("prometheus/alerts.yml")
    rules["groups"][0]["interval"] = "1s"
    (tmp_path / "alerts.yml").write_text(yaml.safe_dump(rules))
    orders = tmp_path / "orders.jsonl"
    no_broker = f"kafka://{HOST}:{free_port()}/orders"
    orders.write_text(BASKETS)
    mining = ["--store", redis_server.url, "--source", orders, "--every", "1s", "--min-count", "1"]

    def raised(stream):
        found = prometheus.ask("alerts")["alerts"]
        return {one["labels"]["alertname"][9:] for one in found if one["labels"].get("stream") == stream}

    def expect(stream, *names):
        wait_until(lambda: raised(stream) == set(names), 120, what=lambda: f"{stream} has {raised(stream)}")

    with (
        WorkerProcess(tmp_path, *mining, "--stream", "shop") as shop,
        WorkerProcess(tmp_path, *mining, "--stream", "tight", "--max-itemsets", "3", "--publish", no_broker) as tight,
        WorkerProcess(tmp_path, "--stream", "unmined", "--role", "ingest", "--source", no_broker) as unmined,
    ):
        processes = [shop, tight, unmined]
        for worker in processes:
            worker.until(lambda worker=worker: worker.get("/healthz")[0] == 200)
        shop.until(lambda: shop.metric("baskets") == 3 and shop.metric("ready"), 240)
        never_started = f"{HOST}:{free_port()}"
        targets = [never_started, *(f"{HOST}:{worker.port}" for worker in processes)]
        config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={HOST}:{port}"]
        with Program(tmp_path, ["prometheus", *flags], {}, port) as server:
            server.until_ok("/-/ready")
            prometheus = Prometheus(server.url)
            expect("tight", "ThresholdRaised", "PluginErrors", "WorkerNotReady")
            expect("unmined", "MinerStalled", "KafkaErrors", "Stale", "WorkerNotReady")
            server.until(lambda: prometheus.series('count_over_time(streamfim_ready{stream="shop"}[5m]) > 2'))
            assert raised("shop") == set()
            expect(None, "WorkerDown")
            down = 'ALERTS{alertname="StreamfimWorkerDown"}'
            server.until(lambda: [one["instance"] for one in prometheus.series(down)] == [never_started], 60)

            with orders.open("a") as file:
                file.write('{"items": \n' + BASKETS)
            expect("shop", "EventsRejected")
            redis_server.stop()
            expect("shop", "EventsRejected", "StoreErrors", "WorkerNotReady")
            for worker in processes:
                worker.kill()
            expect(None, "Absent", "WorkerDown")
