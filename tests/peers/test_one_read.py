"""Jobs that read the weights several times fetch them once, and keep them on disk."""

import os
import shutil

import pytest

from checkpoints import contents, write_tiny_model
from mock_hub import MockHub

REPO = "acme/tiny"
FAST = ["--effort", "fast"]
PICK = ["pick", REPO, "--vram", 8, "--tokens", 256, "--window", 64, "--max-kld", 9]


@pytest.fixture
def model(tmp_path):
    return write_tiny_model(tmp_path / "tiny", vocab_size=2000)


@pytest.fixture
def hub(weigh, model):
    with MockHub({REPO: model}) as mock:
        weigh.env["HF_ENDPOINT"] = mock.url
        yield mock


@pytest.fixture
def calibration(tmp_path):
    (tmp_path / "text.txt").write_text(" ".join(f"{n} hens ate {n * n} oats." for n in range(40)))
    return ["--calibrate", tmp_path / "text.txt", *FAST]


def times_fetched(hub, model):
    return hub.weight_bytes_sent() / (model / "model.safetensors").stat().st_size


@pytest.mark.parametrize(
    ("command", "keeps"),
    [
        (["quantize", REPO, "--to", "awq"], True),
        (["quantize", REPO, "--to", "Q4_K_M,gptq,mlx-4bit"], True),
        (["quantize", REPO, "--to", "Q4_K_M", "--baseline", "Q8_0"], True),
        (["quantize", REPO, "--bits", 5], False),
        (PICK, False),
        ([*PICK, "--runtime", "mlx"], True),
        ([*PICK, "--runtime", "vllm"], True),
    ],
)
def test_calibrated_jobs_fetch_once(weigh, hub, model, calibration, tmp_path, command, keeps):
    result = weigh.run(*command, *calibration, "-o", f"{tmp_path}/out/")
    assert 1 <= times_fetched(hub, model) < 1.1
    assert ("keeping" in result.stderr) == keeps


def test_pick_among_named_targets_fetches_once(weigh, hub, model, tmp_path):
    report = weigh.json(*PICK[:-1], 0, "--to", "Q8_0,Q5_K_M,Q4_0", "-o", f"{tmp_path}/out/", status=1)
    assert len(report["candidates"]) > 1
    assert 1 <= times_fetched(hub, model) < 1.1


def test_the_copy_serves_later_runs_until_it_is_cleared(weigh, hub, model, calibration, tmp_path):
    command = ["quantize", REPO, "--to", "awq", *calibration, "-o"]
    weigh.run(*command, tmp_path / "first")
    weigh.run(*command, tmp_path / "second")
    assert times_fetched(hub, model) < 1.2
    weigh.run("cache", "--clear", "models")
    weigh.run(*command, tmp_path / "third")
    assert times_fetched(hub, model) >= 2
    assert contents(tmp_path / "first") == contents(tmp_path / "second") == contents(tmp_path / "third")


def test_a_source_too_large_to_keep_is_fetched_again_with_a_warning(weigh, hub, model, calibration, tmp_path):
    """The file gets a hole after its tensors that is larger than the disk."""
    hole = 2 * shutil.disk_usage(tmp_path).total
    data = (model / "model.safetensors").read_bytes()
    length = int.from_bytes(data[:8], "little")
    end = len(data) - 8 - length
    entry = (
        f'"model.input_global_scale":{{"dtype":"U8","shape":[{hole}],"data_offsets":[{end},{end + hole}]}}'
    )
    header = data[8 : 8 + length].rstrip()[:-1] + f",{entry}}}".encode()
    (model / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data[8 + length :])
    os.truncate(model / "model.safetensors", 8 + len(header) + end + hole)
    report = weigh.json("quantize", REPO, "--to", "gptq", *calibration, "-o", tmp_path / "out")
    assert any(
        "fetched more than once" in warning and "WEIGH_CACHE" in warning for warning in report["warnings"]
    )


def test_gptq_calibrates_only_itself(weigh, model, tmp_path):
    weigh.run("quantize", model, "--to", "Q4_0,gptq", *FAST, "-o", tmp_path / "both")
    weigh.run("quantize", model, "--to", "Q4_0", "-o", f"{tmp_path}/alone/")
    assert contents(tmp_path / "alone").items() < contents(tmp_path / "both").items()
