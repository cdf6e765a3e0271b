"""Parts of a split output are independent, and together they are the output."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from checkpoints import contents, write_tiny_model
from mock_hub import Injection, MockHub, refusal


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("repo") / "tiny", num_hidden_layers=12)


def command(source, target, folder, *more):
    return ["quantize", source, "--to", target, "--split-size", "700kB", "-o", f"{folder}/", *more]


@pytest.mark.parametrize("count", [1, 3, 40])
@pytest.mark.parametrize("target", ["Q4_K_M", "Q8_0,Q2_K", "mlx-4bit", "fp8,Q4_0"])
def test_parts_at_once_write_one_machines_bytes(weigh, model, tmp_path, target, count):
    whole = weigh.json(*command(model, target, tmp_path / "whole"))
    parts = [
        command(model, target, tmp_path / "parts", "--part", f"{k}/{count}") for k in range(count, 0, -1)
    ]
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda words: weigh.json(*words), parts))
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    assert sum(o["bytes"] for r in reports for o in r["outputs"]) == sum(o["bytes"] for o in whole["outputs"])
    assert {report["resumed_share"] for report in reports} == {0}
    assert all(report["outputs"] or "more parts than files" in report["warnings"][-1] for report in reports)


@pytest.mark.parametrize("target", ["Q4_K_M", "int4"])
def test_a_part_reads_its_own_ranges_and_can_be_repeated_or_resumed(weigh, model, tmp_path, target):
    size = (model / "model.safetensors").stat().st_size
    with MockHub({"acme/tiny": model}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        weigh.run(*command("acme/tiny", target, tmp_path / "whole"))
        pinned = f"acme/tiny@{hub.commit('acme/tiny')}"
        parts = [command(pinned, target, tmp_path / "parts", "--part", f"{k}/3") for k in (1, 2, 3)]
        for report in (weigh.json(*part) for part in parts):
            own = sum(2 * tally["parameters"] for o in report["outputs"] for tally in o["types"].values())
            assert report["transfer"]["bytes"] < 0.5 * size
            # At either end, a matrix may be guided by rows of the neighbouring part's.
            samples = 2 * 256 * 256 * 2
            assert target == "int4" or own <= report["transfer"]["bytes"] < 1.01 * own + samples
        assert "--force" in weigh.error(*parts[1])
        asked = len(hub.log)
        weigh.run(*parts[1], "--force")
        # Requests arrive in any order, so the last is told by its place in the file.
        ranges = [request.headers["range"] for request in hub.log[asked:] if request.server == "cdn"]
        last = max(ranges, key=lambda text: int(text.partition("-")[2]))
        hub.injections.append(
            Injection(lambda request: request.headers.get("range") == last, 9, refusal(410), stall=1)
        )
        assert "resumes" in weigh.error(*parts[1], "--force")
        hub.injections.clear()
        assert 0 < weigh.json(*parts[1], "--force")["resumed_share"] < 1
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_a_folder_with_other_things_is_left_alone(weigh, model, tmp_path):
    weigh.run(*command(model, "fp8", tmp_path, "--part", "1/2"))
    before = contents(tmp_path)
    other_split = ["quantize", model, "--to", "fp8", "--split-size", "2MB", "-o", tmp_path, "--part", "2/2"]
    assert "no part of this output" in weigh.error(*other_split, "--force")
    assert contents(tmp_path) == before
    mine = write_tiny_model(tmp_path / "mine")
    before = contents(mine)
    assert "no part" in weigh.error("quantize", model, "--to", "fp8", "-o", mine, "--part", "1/1", "--force")
    assert contents(mine) == before
    assert "own files" in weigh.error(
        "quantize", model, "--to", "fp8", "-o", model, "--part", "1/1", "--force"
    )


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        *((f"--to fp8 --part {part}", "3/8") for part in ("0/2", "3/2", "1", "1/2/3", "a/b", "1/100001")),
        ("--to Q8_0 --part 1/2", "--split-size"),
        ("--to fp8 --part 1/2 --calibrate", "--imatrix"),
        ("--size 4MB --split-size 1MB --part 1/2", "--recipe"),
        ("--to awq --part 1/2", "int4"),
    ],
)
def test_what_cannot_be_shared_says_what_can(weigh, model, tmp_path, options, advice):
    assert advice in weigh.error("quantize", model, *options.split(), status=2, cwd=tmp_path)
