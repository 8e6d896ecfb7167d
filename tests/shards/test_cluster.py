"""`run --cluster` and `mine --cluster` on a real Dask scheduler with worker processes."""

import json
import signal
import subprocess
import sys

import pytest
from distributed import Client as DaskClient

import streamfim
from streamfim.analysis.config import MiningConfig
from streamfim.cli import offline
from streamfim.core.errors import InputError
from streamfim.core.rows import Rows
from tests.service.running import append, jsonl, new_worker, running, sales, to_end, written
from tests.shards.shop import all_features, are_partners_up_to_date, hours_of_orders, is_published, published_bytes
from tests.support.certificates import new_certificate
from tests.support.dask_cluster import DaskCluster
from tests.support.processes import TEXTBOOK, WorkerProcess, run
from tests.support.servers import HOST, free_port, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask"), workers=2) as started:
        yield started


def baskets_in_shards(cluster):
    """By worker: the id and the baskets of each shard that is in its memory."""

    def look():
        import gc

        shards = [found for found in gc.get_objects() if type(found).__name__ in ("Shard", "StoredShard")]
        return {id(shard): max(window.size for window in shard.windows.by_period.values()) for shard in shards}

    with DaskClient(cluster.address, set_as_default=False) as client:
        return client.run(look)


def test_a_cluster_publishes_the_bytes_of_one_miner(cluster, redis_server, tmp_path):
    settings = all_features(tmp_path) | {"algorithm": "incremental"}
    orders = written(tmp_path / "orders.jsonl", hours_of_orders(0, 28))
    with running(redis_server.url, orders, cluster=cluster.address, **settings | {"takeover": "20s"}) as worker:
        for hour in range(28, 32):
            append(orders, jsonl(hours_of_orders(hour, 1)))
            worker.until(lambda: is_published(orders, worker.client))
        worker.until_checked()
        worker.until(lambda: are_partners_up_to_date(redis_server.url))
        sizes = [size for shards in baskets_in_shards(cluster).values() for size in shards.values()]
        reading = {name: settings[name] for name in ("slide", "version_field", "ignore_item")}
        lookback = streamfim.mine(orders, window=settings["retention"], **reading)
        assert (len(sizes), sum(sizes)) == (2, lookback.baskets)  # the partners' baskets, which include the windows'
    followed = published_bytes(redis_server.url)
    to_end(redis_server.url, **settings)
    assert published_bytes(redis_server.url) == followed
    wait_until(lambda: not any(baskets_in_shards(cluster).values()), what="the shards to be freed")


@pytest.mark.parametrize(
    "flags",
    [
        "retail.dat --min-count 20 --prune redundant,insignificant",
        "mushroom.dat --min-support 30% --find maximal",
        "groceries.csv --max-itemsets 5000 --algorithm apriori",
    ],
)
def test_mine_writes_the_same_bytes(cluster, data, flags):
    arguments = ["mine", *flags.split(), "--output", "csv"]
    sharded = run(*arguments, "--cluster", cluster.address, cwd=data)
    assert sharded.stdout == run(*arguments, cwd=data).stdout
    assert sharded.stdout.count("\n") > 20
    assert "The window is in 2 shards." in sharded.stderr


def test_mine_starts_again_when_it_loses_a_shard(cluster, tmp_path, capsys):
    orders = written(tmp_path / "orders.jsonl", sales("tea", 50))
    cluster.add_workers(1)
    victims = [cluster.workers[-1]]

    def read(result):
        if victims:
            cluster.kill(victims.pop())
        return result.source.count_by_size(Rows.from_lists([[0]])).tolist()

    assert offline.with_result([str(orders)], MiningConfig({"cluster": cluster.address}), read) == [[50], [50]]
    assert "Starting again: a shard is lost, since the Dask worker" in capsys.readouterr().err


def test_a_result_over_the_budget_is_refused_with_the_same_advice(cluster, data):
    arguments = ["mine", data / "chess.dat", "--min-count", 2_000, "--max-itemsets", 1_000]
    sharded = run(*arguments, "--cluster", cluster.address, status=2)
    assert sharded.stderr.splitlines()[-1] == run(*arguments, status=2).stderr.splitlines()[-1]


def test_faults_are_shown_and_waited_out_and_cost_only_their_own_shards(tmp_path, redis_server):
    orders = written(tmp_path / "orders.jsonl", sales("tea", 300))
    sold = 300
    with (
        DaskCluster(tmp_path, workers=3) as cluster,
        streamfim.Client(redis_server.url) as client,
        WorkerProcess(
            tmp_path,
            *["--source", orders, "--store", redis_server.url, "--cluster", cluster.address, *TEXTBOOK],
            *["--every", "200ms", "--takeover", "4s", "--role", "ingest,mine"],
        ) as miner,
    ):

        def sell():
            nonlocal sold
            append(orders, jsonl(sales("tea", 10)))
            sold += 10

        def wait_until_well(shards):
            miner.until(lambda: miner.metric("shards") == shards and miner.get("/readyz")[0] == 200)
            sell()
            miner.until(lambda: client.item_counts() == {"tea": sold})
            held = {worker: found for worker, found in baskets_in_shards(cluster).items() if found}
            assert sum(sum(found.values()) for found in held.values()) == sold
            return held

        before = wait_until_well(3)
        cluster.kill(cluster.workers[0])
        miner.until(lambda: "the miner is failing" in miner.get("/readyz")[1])
        after = wait_until_well(2)
        assert all(found.keys() == before[worker].keys() for worker, found in after.items())
        assert "has left the cluster" in miner.log

        frozen = cluster.workers[0]
        frozen.signal(signal.SIGSTOP)
        sell()
        miner.until(lambda: client.item_counts() == {"tea": sold} and miner.metric("shards") == 1)
        assert f"the Dask worker {frozen.address} has not answered for 4 seconds" in miner.log
        frozen.signal(signal.SIGCONT)
        before = wait_until_well(2)
        assert miner.metric("shards_lost_total") == 2

        cluster.scheduler.signal(signal.SIGSTOP)
        miner.until(lambda: "the miner is failing" in miner.get("/readyz")[1])
        last = client.meta()["id"]
        sell()
        [reason] = miner.until(lambda: [one for one in client.status()["reasons"] if one["code"] == "cluster_failing"])
        assert f"the Dask scheduler at {cluster.address} cannot be reached" in reason["advice"]
        assert (client.meta()["id"], miner.metric("errors_total", kind="cluster") > 0) == (last, True)
        cluster.scheduler.signal(signal.SIGCONT)
        assert [found.keys() for found in wait_until_well(2).values()] == [found.keys() for found in before.values()]

        cluster.kill_scheduler()
        miner.until(lambda: "the miner is failing" in miner.get("/readyz")[1])
        cluster.scheduler.start()
        miner.until(lambda: "has no worker that answers" in miner.log)
        cluster.add_workers(1)
        wait_until_well(1)

        miner.process.send_signal(signal.SIGSTOP)  # so it keeps its client, and loses its lease
        wait_until(lambda: not any(baskets_in_shards(cluster).values()), what="the shard to be freed")
        miner.process.send_signal(signal.SIGCONT)
        wait_until_well(1)

        cluster.scheduler.signal(signal.SIGSTOP)
        assert miner.stop() == 0


def test_a_worker_that_finds_another_store_says_so(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("streamfim.miner.cluster.Path", lambda _: tmp_path / "other.db")
    to_end(tmp_path / "other.db")
    with running(tmp_path / "store.db", cluster=cluster.address) as worker:
        [failure] = worker.until(worker.worker.context.health.failures)
    assert "it finds another store than the miner; give a --store that all machines reach" in failure.message


def test_a_cluster_with_tls_serves_only_a_client_with_its_certificate(tmp_path):
    certificate = new_certificate(tmp_path)
    tls = {
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": certificate.public,
    }
    tls |= {
        f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT": certificate.both for role in ("SCHEDULER", "WORKER", "CLIENT")
    }
    tls = {name: str(value) for name, value in tls.items()}
    with DaskCluster(tmp_path, 1, "tls", tls) as cluster:
        arguments = ["mine", "-", "--find", "frequent", "--output", "jsonl", "--cluster", cluster.address]
        assert len(run(*arguments, input="tea,mug\ntea,mug\n", env=tls).rows) == 3
        assert "cannot be reached" in run(*arguments, input="tea,mug\ntea,mug\n", status=1).stderr


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "mine_alone"])
def test_an_algorithm_that_needs_all_baskets_is_refused_by_name(tmp_path, algorithm):
    plugin = tmp_path / "alone.py"
    plugin.write_text(
        "from streamfim.plugins import Algorithm, hookimpl\n"
        "@hookimpl\n"
        "def streamfim_algorithms():\n"
        "    return [Algorithm.batch('mine_alone', '', print)]\n"
    )
    with pytest.raises(InputError, match=f"the algorithm {algorithm} needs all the baskets in one process"):
        new_worker(tmp_path / "store.db", cluster=f"{HOST}:{free_port()}", algorithm=algorithm, plugin=[plugin])


@pytest.mark.parametrize("address", ["scheduler", "http://scheduler:8787", "tcp://user:secret@scheduler:8786"])
def test_a_malformed_address_is_refused(tmp_path, address):
    with pytest.raises(InputError, match=r"^--cluster: write the address of a Dask scheduler as tcp://HOST:PORT"):
        new_worker(tmp_path / "store.db", cluster=address)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("streamfim.core.extras.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'streamfim\[dask\]'"):
        new_worker(tmp_path / "store.db", cluster=f"{HOST}:{free_port()}")


def test_without_the_flag_dask_is_not_imported(tmp_path):
    orders = written(tmp_path / "orders.jsonl", sales("tea", 3))
    program = (
        "import json, sys, streamfim; from streamfim.worker.lifecycle import Worker;"
        "Worker(json.loads(sys.argv[1])).run(); len(streamfim.mine([['a']]).rules);"
        "print(sorted({'dask', 'distributed', 'tornado'} & sys.modules.keys()))"
    )
    settings = {"source": str(orders), "store": str(tmp_path / "store.db"), "until_end": True, "listen": f"{HOST}:0"}
    assert subprocess.check_output([sys.executable, "-c", program, json.dumps(settings)], text=True) == "[]\n"
