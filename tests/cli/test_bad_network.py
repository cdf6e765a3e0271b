"""Changed bytes never reach an output or the cache, and outages are waited out."""

import json
import os
import time

import pytest

from checkpoints import contents, write_sharded_model
from mock_hub import Injection, MockHub, Reply, refusal

REPO = "acme/tiny"
SHARDS = [f"model-0000{number}-of-00003.safetensors" for number in (1, 2, 3)]
ALWAYS = 100_000


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_sharded_model(tmp_path_factory.mktemp("repo") / "tiny", 3, num_hidden_layers=12)


@pytest.fixture
def hub(weigh, model):
    with MockHub({REPO: model}) as mock:
        mock.publish_hashes()
        weigh.env["HF_ENDPOINT"] = mock.url
        yield mock


def command(folder, targets="Q4_K_M"):
    return ["quantize", REPO, "--to", targets, "-o", f"{folder}/"]


def gets(name, offset=None):
    """Accepts the requests that fetch that file, or that byte of it."""

    def when(request):
        if request.method != "GET" or not request.path.endswith(name) or "/resolve/" in request.path:
            return False
        last = request.headers.get("range", "-").split("-")[1]
        return offset is None or request.first_byte <= offset <= int(last or offset)

    return when


def changed(name, offset, times):
    return Injection(gets(name, offset), times=times, flip=offset)


def is_bulk(request):
    return request.server == "cdn" and request.first_byte > 200_000


def expected(weigh, model, folder, targets="Q4_K_M"):
    """From a server that lists no hashes, so that the rows are converted in another order."""
    with MockHub({REPO: model}) as plain:
        weigh.run(*command(folder, targets), env={"HF_ENDPOINT": plain.url})
    return contents(folder)


def files_in(folder):
    return contents(folder) if folder.exists() else {}


@pytest.mark.parametrize("targets", ["Q4_K_M", "Q8_0,mlx-4bit,fp8"])
def test_checking_fetches_each_byte_once(weigh, hub, model, tmp_path, targets):
    weigh.run(*command(tmp_path / "out", targets))
    assert hub.weight_bytes_sent() < 1.05 * sum((model / name).stat().st_size for name in SHARDS)
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain", targets)


@pytest.mark.parametrize("shard", SHARDS)
def test_a_byte_that_arrives_changed_once_is_fetched_again(weigh, hub, model, tmp_path, shard):
    hub.injections.append(changed(shard, 1_000_001, times=1))
    assert "fetching it again" in weigh.run(*command(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_what_was_made_with_a_changed_norm_is_made_again(weigh, hub, model, tmp_path):
    """The last shard's last norm guides the rounding of the head, which is in the first."""
    hub.injections.append(changed(SHARDS[2], (model / SHARDS[2]).stat().st_size - 1, times=1))
    assert "fetching it again" in weigh.run(*command(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


@pytest.mark.parametrize("fault", ["", "no_sizes", "no_api", "ignore_range"])
def test_a_byte_that_stays_changed_stops_the_run(weigh, hub, model, tmp_path, fault):
    if fault:
        setattr(hub.faults, fault, True)
    hub.injections.append(changed(SHARDS[1], 1_000_001, ALWAYS))
    message = weigh.run(*command(tmp_path / "out"), status=3).stderr.splitlines()[-1]
    assert SHARDS[1] in message and "hash" in message
    assert all(name.endswith(".weigh-partial") for name in os.listdir(tmp_path / "out"))
    hub.injections.clear()
    assert weigh.json(*command(tmp_path / "out"))["resumed_share"] > 0.25
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_a_change_before_a_break_is_found_after_it(weigh, hub, model, tmp_path):
    size = (model / SHARDS[1]).stat().st_size
    late = gets(SHARDS[1], size - 20_000)
    hub.injections += [Injection(late, ALWAYS, refusal(410), stall=0.5), changed(SHARDS[1], 300_001, times=1)]
    assert "resumes" in weigh.error(*command(tmp_path / "out"))
    hub.injections.clear()
    assert "fetching it again" in weigh.run(*command(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_a_resumed_run_does_not_fetch_again_to_check(weigh, hub, model, tmp_path):
    late = gets(SHARDS[2], (model / SHARDS[2]).stat().st_size - 20_000)
    hub.injections.append(Injection(late, ALWAYS, refusal(410), stall=0.5))
    assert "resumes" in weigh.error(*command(tmp_path / "out"))
    hub.injections.clear()
    assert weigh.json(*command(tmp_path / "out"))["transfer"]["bytes"] < 1_000_000
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_a_changed_header_is_not_kept(weigh, hub, model, tmp_path):
    offset = (model / SHARDS[0]).read_bytes().index(b'"pt"') + 1
    hub.injections.append(changed(SHARDS[0], offset, times=1))
    weigh.run("inspect", REPO)
    assert "hash" in weigh.run(*command(tmp_path / "out"), status=3).stderr
    assert files_in(tmp_path / "out") == {}
    weigh.run(*command(tmp_path / "out"))


@pytest.mark.parametrize(("name", "text"), [("config.json", b"512}"), ("tokenizer.json", b"endoftext")])
def test_small_files_are_checked(weigh, hub, model, tmp_path, name, text):
    offset = (model / name).read_bytes().index(text)
    hub.injections.append(changed("/" + name, offset, ALWAYS))
    assert name in weigh.error(*command(tmp_path / "out", "Q4_K_M,fp8"))
    assert files_in(tmp_path / "out") == {}
    hub.injections[:] = [changed("/" + name, offset, times=1)]
    weigh.run(*command(tmp_path / "out", "Q4_K_M,fp8"))
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain", "Q4_K_M,fp8")


def test_a_changed_byte_does_not_enter_the_hubs_cache(weigh, hub, tmp_path):
    hub.injections.append(changed(SHARDS[0], 1_000_001, ALWAYS))
    arguments = [*command(tmp_path / "out"), "--keep-source"]
    assert "hash" in weigh.run(*arguments, status=3, env={"HF_HOME": str(tmp_path / "hf")}).stderr
    assert max(map(len, contents(tmp_path / "hf").values())) < 100_000


@pytest.mark.parametrize("how", [{"reply": refusal(503)}, {"cut_after": 0}])
def test_an_outage_of_half_a_minute_is_waited_out(weigh, hub, model, tmp_path, how):
    start = time.monotonic()
    hub.injections.append(Injection(lambda r: is_bulk(r) and time.monotonic() < start + 30, ALWAYS, **how))
    assert "trying again" in weigh.run(*command(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_a_trickle_is_replaced(weigh, hub, model, tmp_path):
    hub.injections.append(Injection(is_bulk, times=2, trickle=0.1))
    weigh.run(*command(tmp_path / "out"), env={"HF_HUB_DOWNLOAD_TIMEOUT": "1"})
    assert contents(tmp_path / "out") == expected(weigh, model, tmp_path / "plain")


def test_a_trickle_that_lasts_ends_the_run(weigh, hub, tmp_path):
    hub.injections.append(Injection(is_bulk, ALWAYS, trickle=0.1))
    settings = {"HF_HUB_DOWNLOAD_TIMEOUT": "1", "WEIGH_PATIENCE": "2"}
    assert "1 KiB" in weigh.run(*command(tmp_path / "out"), status=3, env=settings).stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "page",
    [
        "Storage quota exceeded",
        json.dumps({"error": "Storage quota exceeded"}),
        "<Error><Message>Storage quota exceeded for /x?Signature=secret</Message></Error>",
    ],
)
def test_a_refusal_ends_the_run_with_the_servers_reason(weigh, hub, tmp_path, page):
    hub.injections.append(Injection(is_bulk, ALWAYS, Reply(403, body=page.encode())))
    message = weigh.error(*command(tmp_path / "out"), timeout=20)
    assert "Storage quota exceeded" in message and "secret" not in message
