"""What is already on this machine: weigh's own cache, the Hugging Face cache and Ollama's store."""

import json
import os
import shutil

import pytest

from checkpoints import write_sharded, write_sparse_gguf, write_tiny_model
from mock_hub import Faults, Injection, MockHub, Reply, json_reply

REPO = "acme/tiny"
OFFLINE = {"HF_HUB_OFFLINE": "1"}


@pytest.fixture
def hub(weigh, tmp_path):
    with MockHub({REPO: write_tiny_model(tmp_path / "repo")}) as mock:
        weigh.env |= {"HF_ENDPOINT": mock.url, "WEIGH_CACHE": str(tmp_path / "cache")}
        weigh.env["HF_HOME"] = str(tmp_path / "hf")
        yield mock


@pytest.fixture
def look(weigh, hub):
    """Checks the count against the folder's, and returns the number of requests and the warnings."""

    def check(source=REPO, **options):
        hub.log.clear()
        report = weigh.json("inspect", source, **options)
        assert report["groups"] == weigh.json("inspect", hub.repos[REPO])["groups"]
        assert report["revision"] == hub.commit(REPO)
        return len(hub.log), "\n".join(report["warnings"])

    return check


def download(hub, root):
    """Lays the repository out as the Hub's own client does, and returns the snapshot."""
    folder = root / "models--acme--tiny"
    snapshot = folder / "snapshots" / hub.commit(REPO)
    snapshot.mkdir(parents=True)
    for blob in shutil.copytree(hub.repos[REPO], folder / "blobs").iterdir():
        (snapshot / blob.name).symlink_to(f"../../blobs/{blob.name}")
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(hub.commit(REPO))
    return snapshot


@pytest.mark.parametrize("source", [REPO, f"hf://{REPO}/model.safetensors"])
@pytest.mark.parametrize("no_api", [False, True])
def test_a_second_look_is_cheap_and_works_offline(hub, look, source, no_api):
    hub.faults = Faults(no_api=no_api)
    assert look(source)[0] > 3
    assert look(source)[0] == (3 if no_api and source == REPO else 1)
    assert look(source, env=OFFLINE)[0] == 0


def test_a_new_commit_is_read_afresh(hub, look, tmp_path):
    look()
    hub.repos[REPO] = write_tiny_model(tmp_path / "next", num_hidden_layers=1)
    hub.commit = lambda repo: "a" * 40
    assert look()[0] > 1


def test_offline_without_a_cache(weigh, hub):
    assert "HF_HUB_OFFLINE" in weigh.error("inspect", REPO, env=OFFLINE)
    assert hub.log == []


def test_cached_headers_do_not_stand_in_for_weights(weigh, hub, look, tmp_path):
    look()
    command = ["quantize", REPO, "--to", "BF16", "-o"]
    assert "HF_HUB_OFFLINE" in weigh.error(*command, tmp_path / "warm.gguf", env=OFFLINE)
    weigh.run(*command, tmp_path / "warm.gguf")
    weigh.run(*command, tmp_path / "cold.gguf", env={"WEIGH_CACHE": str(tmp_path / "other")})
    assert (tmp_path / "warm.gguf").read_bytes() == (tmp_path / "cold.gguf").read_bytes()


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (Injection(bool, 9, Reply(429, {"RateLimit": '"api";r=0;t=200'})), "rate limiting"),
        (Injection(bool, 9, Reply(503)), "HTTP 503"),
        (Injection(bool, 9, stall=600), "cannot be reached"),
    ],
)
def test_an_outage_falls_back_on_the_cache(hub, look, fault, phrase):
    look()
    hub.injections = [fault]
    requests, warnings = look(env={"HF_HUB_ETAG_TIMEOUT": "1"})
    assert requests == 1 and phrase in warnings and "cached commit" in warnings


def test_a_hub_that_is_gone_falls_back_on_the_cache(weigh, tmp_path):
    with MockHub({REPO: write_sharded(tmp_path, [(name, "F32", [4]) for name in "abc"], 3)}) as hub:
        weigh.run("inspect", REPO, env={"HF_ENDPOINT": hub.url})
    report = weigh.json("inspect", REPO, env={"HF_ENDPOINT": hub.url})
    assert report["bytes"] == 48 and "cannot be reached" in report["warnings"][0]


def test_a_refusal_is_not_hidden_by_the_cache(weigh, hub, look):
    look()
    hub.faults.private = True
    assert "private" in weigh.error("inspect", REPO)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-2] + b"!!"])
def test_a_damaged_cache_is_mended(look, tmp_path, damage):
    cold = look()
    for entry in (tmp_path / "cache").glob("*/*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert look() == cold
    assert look()[0] == 1


def test_a_cache_that_cannot_be_written(look, tmp_path):
    (tmp_path / "cache").touch()
    assert look() == look()


def test_a_bad_reply_is_not_kept(weigh, hub, look):
    size = (hub.repos[REPO] / "model.safetensors").stat().st_size
    hub.injections = [Injection(lambda request: request.server == "cdn", reply=Reply(200, body=b"x" * size))]
    weigh.error("inspect", REPO)
    look()


@pytest.mark.parametrize("variable", ["HF_HOME", "HF_HUB_CACHE"])
def test_downloaded_files_are_used(weigh, hub, look, tmp_path, variable):
    download(hub, tmp_path / "there/hub")
    weigh.env[variable] = str(tmp_path / ("there" if variable == "HF_HOME" else "there/hub"))
    assert look(env=OFFLINE)[0] == look(f"hf://{REPO}/model.safetensors", env=OFFLINE)[0] == 0
    weigh.run("quantize", REPO, "--to", "Q8_0", "-o", tmp_path / "out.gguf")
    assert len(hub.log) == 1


@pytest.mark.parametrize("source", [REPO, f"hf://{REPO}/model.safetensors"])
def test_a_short_download_is_passed_over(hub, look, tmp_path, source):
    os.truncate(download(hub, tmp_path / "hf/hub") / "model.safetensors", 5000)
    look(source)
    assert any(request.server == "cdn" for request in hub.log)


def test_a_listing_cannot_leave_the_repository(weigh, hub):
    listing = {"sha": hub.commit(REPO), "siblings": [{"rfilename": "../model.safetensors", "size": 9}]}
    hub.injections = [Injection(bool, reply=json_reply(listing))]
    assert "outside the model's folder" in weigh.error("inspect", REPO)
    assert len(hub.log) == 1


def pull(store, manifest, digest="a" * 64):
    layers = []
    for kind, blob, length in (("projector", "b" * 64, 800), ("model", digest, 8)):
        file = write_sparse_gguf(store / f"blobs/sha256-{blob}", {"output_norm.weight": length})
        media_type = f"application/vnd.ollama.image.{kind}"
        layers.append({"mediaType": media_type, "digest": f"sha256:{blob}", "size": file.stat().st_size})
    (store / "manifests" / manifest).parent.mkdir(parents=True)
    (store / "manifests" / manifest).write_text(json.dumps({"layers": layers}))
    return {"OLLAMA_MODELS": str(store)}


@pytest.mark.parametrize(
    ("name", "manifest"),
    [
        ("llama3:8b-q4_k_m", "registry.ollama.ai/library/llama3/8b-q4_K_M"),
        ("llama3", "registry.ollama.ai/library/llama3/latest"),
        ("ollama:me/tuned", "registry.ollama.ai/me/tuned/latest"),
        ("ollama:hf.co/acme/tiny:Q8_0", "hf.co/acme/tiny/Q8_0"),
    ],
)
def test_ollama_models(weigh, tmp_path, name, manifest):
    assert weigh.json("inspect", name, env=pull(tmp_path, manifest))["bytes"] == 32


def test_ollama_faults(weigh, tmp_path):
    env = pull(tmp_path, "registry.ollama.ai/library/cut/latest")
    pull(tmp_path, "registry.ollama.ai/library/odd/latest", digest="x/../../elsewhere")
    os.truncate(tmp_path / f"blobs/sha256-{'a' * 64}", 10)
    assert "ollama pull cut" in weigh.error("inspect", "cut", env=env)
    assert "not a SHA-256 digest" in weigh.error("inspect", "odd", env=env)
    assert "ollama list" in weigh.error("inspect", "ollama:absent", env=env)


def test_a_model_that_ollama_has_created(weigh, tmp_path):
    env = pull(tmp_path, "unlisted")
    blob = (tmp_path / "manifests/unlisted").rename(tmp_path / f"blobs/sha256-{'c' * 64}")
    link = tmp_path / "manifests-v2/ollama.com/library/tuned/latest"
    link.parent.mkdir(parents=True)
    link.symlink_to(blob)
    assert weigh.json("inspect", "tuned", env=env)["bytes"] == 32
