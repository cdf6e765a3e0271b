"""The commands and caches that need the engine. An entry is altered where only that shows it to be read."""

import contextlib
import struct

import pytest

from compat.reports import departures
from compat.workplace import CALIBRATION, EVAL, EVAL_WITH_CHECKS, SIZED, encodings, released, unpack

REPORTS, STORED = released("engine_reports"), released("stored")


@pytest.fixture(autouse=True)
def engine(place):
    place.use_engine()


def entries(place, pattern):
    found = [path for path in (place.folder / "cache").glob(pattern) if path.is_file()]
    assert found
    return found


@contextlib.contextmanager
def nothing_is_stored(place, kind):
    """A miss would add an entry, or replace one."""

    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_size) for path in entries(place, f"{kind}*/**/*")}

    before = stamps()
    yield
    assert stamps() == before


def keep_what_was_scored(place):
    """The release scored the first four windows of a text, and a longer text is now sampled throughout."""
    text = place.folder / "text.txt"
    text.write_text(text.read_text()[:365])


@pytest.mark.parametrize("command", REPORTS)
def test_statuses_and_fields(place, command):
    assert departures(place, REPORTS[command]) == []


def test_cached_models_are_not_fetched_again(place):
    unpack(place.folder, "cache/headers", "cache/models")
    with nothing_is_stored(place, "models"):
        assert place.json(EVAL)["candidates"][0]["passes"]
    assert place.fetched_bytes() == 0


def test_a_cached_baseline_scores_a_new_candidate(place):
    keep_what_was_scored(place)
    unpack(place.folder, "cache/baselines")
    with nothing_is_stored(place, "baselines"):
        report = place.json(EVAL)
    assert report["baseline"]["cached"]
    # Another CPU rounds otherwise. An entry that is misread is off by far more.
    assert report["candidates"][0]["kld"]["mean"] == pytest.approx(STORED["kld"], rel=0.3)


def test_cached_scores_and_answers_are_reported(place):
    keep_what_was_scored(place)
    unpack(place.folder, "cache/baselines", "cache/results")
    *answers, _scores = sorted(entries(place, "results*/*"), key=lambda path: path.stat().st_size)
    for answer in answers:
        answer.write_text("4")  # which the tiny model does not know
    with nothing_is_stored(place, "results"):
        (candidate,) = place.json(EVAL_WITH_CHECKS)["candidates"]
    assert candidate["kld"]["mean"] == pytest.approx(STORED["kld"], rel=1e-6)
    assert candidate["checks"]["pass_rate"] == 1


def test_a_cached_calibration_gives_its_imatrix(place):
    unpack(place.folder, "cache/calibration")
    for path in entries(place, "calibration*/*/imatrix.gguf"):
        altered = path.read_bytes().replace(b"text.txt", b"kept.txt")
        path.write_bytes(altered)
    with nothing_is_stored(place, "calibration"):
        place.json(f"calibrate acme/tiny {CALIBRATION} -o imatrix.gguf")
    assert b"kept.txt" in altered and (place.folder / "imatrix.gguf").read_bytes() == altered


def test_cached_sensitivities_choose_the_types(place):
    def chosen():
        with nothing_is_stored(place, "calibration"):
            return encodings(place.json(f"{SIZED} --dry-run")["outputs"][0])

    unpack(place.folder, "cache/calibration")
    assert chosen() == STORED["recipes"]["gguf"]
    for number, path in enumerate(sorted(entries(place, "calibration*/*/*.probe"))):
        path.write_bytes(struct.pack("<d", 10.0**-number))
    assert chosen() != STORED["recipes"]["gguf"]


def test_cached_factors_steer_the_rounding(place):
    def written():
        with nothing_is_stored(place, "calibration"):
            place.json(f"quantize acme/tiny --to Q4_0 {CALIBRATION} -o steered.gguf --force")
        return (place.folder / "steered.gguf").read_bytes()

    unpack(place.folder, "cache/calibration")
    before = written()
    (first,), (second,) = (entries(place, f"calibration*/*/blk.0.ffn_{name}.*") for name in ("up", "down"))
    first.write_bytes(second.read_bytes())
    assert written() != before
