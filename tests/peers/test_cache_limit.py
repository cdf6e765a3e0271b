"""The cache keeps to its limit."""

import fcntl
import os
import time

import pytest

from checkpoints import write_tiny_model

DAY = 86400
ENTRY_BYTES = 100_000_000
LIMIT = {"WEIGH_CACHE_LIMIT": "250MB"}


@pytest.fixture
def cache(weigh, tmp_path):
    """Four entries, one to four days old, and an older file of the user's."""
    folder = tmp_path / "cache"
    weigh.env["WEIGH_CACHE"] = str(folder)
    names = [
        "models-v0123456789ab/a.gguf",
        "calibration-v0123456789ab/b/x.factor",
        "walks-v0123456789ab/c/1/0",
        "baselines-v0123456789ab/d",
        "notes.txt",
    ]
    for age, name in enumerate(names, 1):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.truncate(path, ENTRY_BYTES)
        for part in (path, *path.parents[: name.count("/")]):
            os.utime(part, (time.time() - age * DAY,) * 2)
    return folder


def left(cache):
    return sorted(
        path.name for path in cache.rglob("*") if path.is_file() and path.stat().st_size == ENTRY_BYTES
    )


def quantize(weigh, tmp_path, *words, **options):
    """It adds a few megabytes to the cache."""
    (tmp_path / "text.txt").write_text("The quick brown fox. " * 15)
    words = words or ("--calibrate", tmp_path / "text.txt")
    return weigh.run(
        "quantize", write_tiny_model(tmp_path / "m"), "--to", "Q8_0", "-o", tmp_path, *words, **options
    )


def test_what_was_used_longest_ago_goes_first(weigh, cache, tmp_path):
    os.utime(cache / "baselines-v0123456789ab/d", (time.time(), time.time() - 4 * DAY))
    quantize(weigh, tmp_path, env=LIMIT)
    assert left(cache) == ["a.gguf", "d", "notes.txt"]
    assert weigh.json("cache", env=LIMIT)["limit_bytes"] == 250_000_000


def test_nothing_goes_below_the_limit(weigh, cache, tmp_path):
    quantize(weigh, tmp_path)
    assert len(left(cache)) == 5


def test_a_job_that_adds_nothing_removes_nothing(weigh, cache, tmp_path):
    quantize(weigh, tmp_path, "--force", env=LIMIT)
    assert len(left(cache)) == 5


def test_nothing_goes_while_another_job_runs(weigh, cache, tmp_path):
    folder = os.open(cache, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)
    quantize(weigh, tmp_path, env=LIMIT)
    assert len(left(cache)) == 5
    assert "running job" in weigh.run("cache", "--clear").stderr
    os.close(folder)
    assert len(left(cache)) == 5


def test_a_mistyped_limit_is_refused_before_the_job(weigh, cache, tmp_path):
    said = quantize(weigh, tmp_path, env={"WEIGH_CACHE_LIMIT": "lots"}, status=2).stderr
    assert "WEIGH_CACHE_LIMIT" in said and not list(tmp_path.glob("*.gguf"))
    assert len(left(cache)) == 5
