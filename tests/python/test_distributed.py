"""A Ray cluster of two nodes, on loopback alone."""

import os
import select
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import weigh
from checkpoints import contents
from mock_hub import Injection, MockHub


def listening_addresses():
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        try:
            yield from (
                found.laddr.ip for found in process.net_connections() if found.status == psutil.CONN_LISTEN
            )
        except psutil.NoSuchProcess:
            continue


@pytest.fixture
def hub(model, monkeypatch):
    with MockHub({"acme/tiny": model}) as mock:
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        yield mock


@pytest.fixture
def cluster(hub, monkeypatch):
    assert "ray" not in sys.modules, "Ray reads these settings as it is imported"
    # By default Ray listens on every interface, and asks a public address which one is the machine's.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # As the manual starts it.
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
    # With statistics off it still reports once that they are off.
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "http://127.0.0.1:1/")
    # And it asks the clouds' metadata addresses where it runs, unless this file exists.
    (Path.home() / "ray_bootstrap_config.yaml").write_text("{}")
    # Any other request that would leave the machine ends here, and fails the test.
    with socket.create_server(("127.0.0.1", 0)) as trap, tempfile.TemporaryDirectory() as logs:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{trap.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        monkeypatch.setenv("RAY_TMPDIR", logs)
        import ray
        from ray.cluster_utils import Cluster

        nodes = Cluster()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
            ray.init(nodes.address, _node_ip_address="127.0.0.1")
            yield
            assert set(listening_addresses()) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        finally:
            ray.shutdown()
            nodes.shutdown()
        assert not select.select([trap], [], [], 0)[0], trap.accept()[0].recv(200)


def workers_with_saved_progress():
    return [
        process
        for process in psutil.Process().children(recursive=True)
        if process.name().startswith("ray::")
        and any(
            file.path.endswith(".weigh-partial") and any(Path(file.path).read_bytes()[-16:-8])
            for file in process.open_files()
        )
    ]


def test_two_nodes_and_a_killed_worker_write_one_machines_bytes(hub, cluster, model):
    from weigh import distributed

    request = {"source": "acme/tiny@main", "to": "Q4_K_M", "split_size": "1MB"}
    alone = weigh.quantize(output="alone/", **request)
    size = (model / "model.safetensors").stat().st_size

    def asks_between(low, high):
        return lambda request: low < request.first_byte / size < high

    # Each part gets some way, slowly enough to save its progress, and then hangs.
    hanging = [Injection(asks_between(*span), times=1000, stall=5) for span in ((0.3, 0.42), (0.9, 1))]
    hub.injections += [*hanging, Injection(asks_between(0.1, 1), times=1000, stall=0.4)]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(distributed.quantize, output="shared/", **request)
        while len(workers := workers_with_saved_progress()) < 2:
            assert not running.done(), running.result()
            time.sleep(0.1)
        assert len({worker.ppid() for worker in workers}) == 2, "each node has its own raylet"
        workers[0].kill()
        hub.injections.clear()
        report = running.result()
    assert contents("shared") == contents("alone")
    assert report["resumed_share"] > 0 and report.keys() == alone.keys()
    assert [os.path.relpath(output["path"], "shared") for output in report["outputs"]] == sorted(
        os.listdir("alone")
    )

    with pytest.raises(weigh.InputError, match="force=True"):
        distributed.quantize(output="shared/", **request)
    with pytest.raises(weigh.UsageError, match="--split-size"):
        distributed.quantize("acme/tiny", "Q8_0")
    os.symlink(model, "local")
    distributed.quantize("local", "fp8", "fp8-shared", split_size="1MB", parts=5)
    weigh.quantize("local", "fp8", "fp8-alone", split_size="1MB")
    assert contents("fp8-shared") == contents("fp8-alone")


def test_no_cluster_is_started_unasked(model, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from weigh import distributed

    with pytest.raises(weigh.UsageError, match=r"RAY_AUTH_MODE=token.*ray\.init"):
        distributed.quantize(model, "fp8")
