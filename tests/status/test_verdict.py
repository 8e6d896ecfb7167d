"""The one status, as timelines of stored records. Times are in seconds."""

import re
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from streamfim.core.times import format_instant
from streamfim.formats.meta import BACKLOG_UNREAD, VERSION_1_BACKLOG
from streamfim.formats.state import Cursor, Failure, Heartbeat, Origin, Reading, RejectionStreak, Report, Stop
from streamfim.miner.backlog import BacklogWatch
from streamfim.query.freshness.records import PartitionProgress, StreamRecords
from streamfim.query.freshness.sources import is_lag_current
from streamfim.query.freshness.verdict import judge
from streamfim.store.partition import Partition, PartitionState
from streamfim.store.stream import Stream
from streamfim.worker.masking import SecretMask

NOW = 1_000
FINISHED = Stop("finished")
SIGNAL = Stop("signal")
REJECTED = Stop("error", "all 20 events were rejected; give --retry-rejected")


def topic(*numbers, name="orders", assigned=0, **changes):
    labels = [f"{name}[{number}]" for number in numbers]
    return replace(Reading("topic", name, 1000 * NOW, 1000 * assigned, labels, has_begun=True), **changes)


def path(source, kind="file", **changes):
    return replace(Reading(kind, source, 1000 * NOW, 0, has_begun=True), **changes)


def worker(roles, *reads, time=NOW, started=0, **changes):
    beat = Heartbeat("host", roles.split(), 1000 * started, 1000 * time, 10_000, {}, [], reads=list(reads))
    return replace(beat, **{"is_miner_ready": True} | changes)


def partition(label, lag=0, accepted=5, rejected=0):
    origin = Origin(label, topic=label.partition("[")[0]) if "[" in label else Origin(label, path=label)
    cursor = Cursor(5, 5, RejectionStreak(5), lag=lag, accepted=accepted, rejected=rejected)
    return PartitionProgress(label, origin, cursor, lag)


MINER = worker("mine")
READER = worker("ingest", topic(0, 1))
TOPIC = (partition("orders[0]"), partition("orders[1]"))


def records(*workers, partitions=TOPIC, incomplete=(), checked=NOW, **report):
    positions = {one.name: (0, 5) for one in partitions}
    stored = replace(Report(1000 * checked, positions, [], period_ms=10_000), **report)
    heartbeats = {f"w{number}": beat for number, beat in enumerate(workers)}
    return StreamRecords(1000 * NOW, None, list(partitions), {"incomplete": list(incomplete)}, stored, heartbeats)


def said(*workers, **more):
    """Return the state and then the codes. No `why` may hold a flag or a command."""
    verdict = judge(records(*workers, **more))
    for reason in verdict.reasons:
        assert not re.search("--|`", reason["why"]) and reason["advice"], reason
    return " ".join([verdict.state, *(reason["code"] for reason in verdict.reasons)])


def test_all_is_well():
    assert said(MINER, READER) == "fresh"
    assert is_lag_current(records(MINER, READER))


def test_a_killed_miner_is_missed_once_its_heartbeat_has_expired():
    assert said(worker("mine", time=NOW - 9), READER) == "fresh"
    assert said(worker("mine", time=NOW - 10), READER) == "stopped no_miner"
    assert said(worker("mine", time=NOW - 10), MINER, READER, checked=NOW - 22) == "fresh"  # a standby takes over
    assert said(READER) == "stopped no_miner"


def test_a_miner_is_late_by_its_own_schedule():
    assert said(MINER, READER, checked=NOW - 30) == "fresh"
    assert said(MINER, READER, checked=NOW - 31) == "stale miner_late"
    assert said(MINER, READER, checked=NOW - 600, period_ms=3_600_000) == "fresh"


@pytest.mark.parametrize(("stop", "words"), [(None, "fell silent"), (SIGNAL, "told to stop"), (REJECTED, "an error")])
def test_the_only_reader_is_gone(stop, words):
    gone = worker("ingest", topic(0, 1), time=NOW - 10, stop=stop)
    lagging = [partition("orders[0]", lag=70_000)]
    assert said(MINER, gone, partitions=lagging, incomplete=[BACKLOG_UNREAD]) == "stale source_unread"
    (reason,) = judge(records(MINER, gone)).reasons
    assert words in reason["why"] and reason["since"] == format_instant(gone.time)
    assert ("--retry-rejected" in reason["advice"]) == (stop is REJECTED)
    assert not is_lag_current(records(MINER, gone))


def test_each_source_needs_a_reader_of_its_own():
    gone = worker("ingest", topic(0, 1), topic(0, name="returns"), path("/in/a.csv"), path("/b.csv"), time=NOW - 60)
    reasons = judge(records(MINER, gone, READER, worker("ingest", path("/in", "folder")))).reasons
    assert [reason["why"].split(",")[0] for reason in reasons] == [
        "Nobody reads the topic returns",
        "Nobody reads /b.csv",
    ]


def test_a_partition_may_change_hands_but_not_go_unread():
    half = worker("ingest", topic(0))
    assert said(MINER, half, worker("ingest", topic(1), time=NOW - 12)) == "fresh"
    assert said(MINER, half, worker("ingest", topic(), time=NOW - 3, stop=SIGNAL)) == "fresh"
    assert said(MINER, worker("ingest", topic(assigned=NOW - 5))) == "fresh"
    assert said(MINER, half, worker("ingest", topic(1), time=NOW - 16)) == "stale partitions_unread"
    assert not is_lag_current(records(MINER, half))
    failing = worker("ingest", topic(is_failing=True), failures=[Failure("reader", "kafka", 0, "timed out")])
    assert said(MINER, failing) == "stale kafka_failing"  # one fault is one reason
    assert not is_lag_current(records(MINER, failing))


def test_a_starting_successor_ends_a_restart_but_not_a_crash_loop():
    starting = worker("ingest", topic(assigned=NOW - 1, has_begun=False), started=NOW - 1)
    assert said(MINER, starting, worker("ingest", topic(), time=NOW - 4, stop=SIGNAL)) == "fresh"
    crashed = worker("ingest", topic(), time=NOW - 4, stop=REJECTED)
    assert said(MINER, starting, crashed) == "stale source_unread"
    assert said(MINER, replace(READER, started=1000 * (NOW - 1)), crashed) == "fresh"


def test_a_backfill_is_no_fault_and_hides_none():
    backfill = worker("ingest mine", path("/old.csv", is_done=True), time=NOW - 5, until_end=True, stop=FINISHED)
    assert said(MINER, READER, backfill) == "fresh"
    assert said(backfill) == "stopped finished"
    assert said(backfill, READER) == "stopped no_miner"
    assert said(backfill, positions={}) == "stopped no_miner"  # more was stored afterwards
    killed = worker("ingest", topic(0, 1), time=NOW - 20, started=-5)
    assert said(backfill, killed) == "stopped source_unread finished"
    same_topic = replace(backfill, reads=[topic(is_done=True)])
    assert said(MINER, same_topic, killed) == "stale source_unread"  # it only happened to be running
    assert said(MINER, replace(same_topic, started=1000 * (NOW - 10)), killed) == "fresh"


def test_a_file_that_is_gone_and_a_reader_that_is_stuck():
    def state_with(**seconds_ago):
        times = {name: 1000 * (NOW - seconds) for name, seconds in seconds_ago.items()}
        reader = worker("ingest", path("/a.csv", **times))
        stream = {"partitions": [partition("/a.csv")]}
        return said(MINER, reader, **stream), is_lag_current(records(MINER, reader, **stream))

    assert state_with(active=25) == ("fresh", True)
    assert state_with(active=26) == ("stale reader_stalled", False)
    assert state_with(missing_since=9) == ("fresh", False)
    assert state_with(missing_since=10) == ("stale source_missing", False)


@pytest.mark.parametrize("kind", ["store", "kafka", "plugin", "publisher", "source"])
def test_a_failure_shows_once_it_has_outlasted_a_fail_over(kind):
    def failing_for(seconds):
        return replace(MINER, failures=[Failure("miner", kind, 1000 * (NOW - seconds), "give --flag")])

    assert said(failing_for(4), READER) == "fresh"
    assert said(failing_for(5), READER) == f"stale {kind.replace('source', 'reader')}_failing"


def test_lag_is_a_backlog_if_it_lasts_or_is_large():
    lagging = [partition("orders[0]", lag=300)]
    assert said(MINER, READER, partitions=lagging, waiting={"orders[0]": 1000 * NOW}) == "fresh"
    assert said(MINER, READER, partitions=lagging, waiting={"orders[0]": 1000 * (NOW - 10)}) == "stale backlog"
    assert said(MINER, READER, partitions=[partition("orders[0]", lag=50_000)]) == "stale backlog"
    assert said(MINER, partitions=lagging, incomplete=[VERSION_1_BACKLOG]) == "stale source_unread"
    assert said(MINER, READER, partitions=[*TOPIC, partition("/bad.csv", 9, accepted=0, rejected=20)]) == "fresh"


def test_a_topic_that_no_heartbeat_names_needs_a_reader():
    assert said(MINER) == "stale source_unread"
    assert said(MINER, worker("ingest", path("/orders.csv"))) == "stale source_unread"
    assert said() == "stopped no_miner"
    assert said(worker("ingest mine")) == "fresh"  # a worker of release 0.1.0 does not name its sources
    assert said(MINER, worker("ingest", topic(is_done=True), until_end=True, stop=FINISHED)) == "fresh"
    assert said(MINER, partitions=[partition("/old.csv")]) == "fresh"


def test_the_miner_tells_a_busy_topic_from_one_that_falls_behind():
    stored = Partition(Stream(SimpleNamespace(), "shop"), "generation", "p", Origin("orders[0]"))
    watch = BacklogWatch()

    def waiting_since(time, position, lag):
        cursor = Cursor(position, position, RejectionStreak(position), lag=lag)
        return watch.waiting_since({stored: PartitionState(cursor, None, [])}, time).get("p")

    timeline = [(0, 0, 50), (10, 900, 50), (20, 1_000, 800), (30, 1_500, 900), (40, 2_000, 900), (50, 3_000, 0)]
    assert [waiting_since(*step) for step in timeline] == [0, 10, 20, 20, 30, None]


def test_an_incomplete_window_and_an_empty_store():
    assert said(MINER, READER, incomplete=[BACKLOG_UNREAD]) == "fresh"
    assert said(MINER, READER, incomplete=["Kafka had dropped events."]) == "stale incomplete"
    assert said(MINER, READER, partitions=[partition("orders[0]", accepted=0)]) == "stale empty"


def test_the_advice_says_whether_a_backfill_ends_an_incomplete_window():
    def advice(*causes):
        return judge(records(MINER, READER, incomplete=causes)).reasons[0]["advice"]

    lost = "The store has lost events of old.csv."
    compacted = "Kafka's compaction had removed records."
    assert "--role ingest --until-end" in advice(lost) and "this reason stays" not in advice(lost)
    assert "--role ingest --until-end" in advice(compacted) and "this reason stays" in advice(compacted, lost)


def test_a_miner_that_starts_long_after_the_last_one_is_to_be_waited_for():
    starting = worker("mine", started=NOW - 1, is_miner_ready=False)
    (reason,) = judge(records(starting, READER, checked=NOW - 600)).reasons
    assert reason["code"] == "miner_late" and reason["advice"].startswith("Wait")


def test_secrets_are_masked_wherever_a_message_quotes_them():
    mask = SecretMask(["redis://me:p%40ssword@db", "hook://api?token=tok3n&x=1", "sasl_plain_password=a&b c", "token="])
    message = "p@ssword, p%40ssword, tok3n, a&b c and https://you:other@example.org/x=1"
    assert mask(message) == "***, ***, ***, *** and https://you:***@example.org/x=1"
