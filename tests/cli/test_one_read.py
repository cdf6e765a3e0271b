"""Outputs of any kind share one read of the source, and are what each would be alone."""

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, contents, random_tensors, write_tiny_model
from mock_hub import Injection, MockHub, refusal

REPO = "acme/tiny"
MIXED = "Q4_K_M,mlx-4bit,fp8"
EXPERTS = {
    "model_type": "qwen3_moe",
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 384,
}
EXPERTS |= {"norm_topk_prob": True}
DEEP = {"num_hidden_layers": 8, "vocab_size": 6000, "tie_word_embeddings": True}


def write_model(folder, kind):
    """`fused` has experts that every target cuts up, and `tower` weights that only some targets keep."""
    tensors = random_tensors(TINY_LLAMA | DEEP | {"model_type": "qwen3" if kind == "fused" else "llama"})
    random = np.random.default_rng(2)
    more = {"vision_tower.patch.weight": (8000, 256)} if kind == "tower" else {}
    if kind == "fused":
        tensors = {name: values for name, values in tensors.items() if ".mlp." not in name}
        mlp = {
            "gate.weight": (6, 256),
            "experts.gate_up_proj": (6, 768, 256),
            "experts.down_proj": (6, 256, 384),
        }
        more = {f"model.layers.{i}.mlp.{name}": shape for i in range(8) for name, shape in mlp.items()}
    tensors |= {name: random.normal(0, 0.02, shape).astype(np.float32) for name, shape in more.items()}
    return write_tiny_model(folder, tensors, **DEEP, **(EXPERTS if kind == "fused" else {}))


@pytest.fixture
def served(weigh, tmp_path, request):
    model = write_model(tmp_path / "tiny", getattr(request, "param", "dense"))
    with MockHub({REPO: model}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        yield hub, (model / "model.safetensors").stat().st_size


def each_alone(weigh, targets, folder):
    for target in targets.split(","):
        name = f"tiny-{target}.gguf" if target[0].isupper() else f"tiny-{target}"
        folder.mkdir(exist_ok=True)
        weigh.run("quantize", REPO, "--to", target, "-o", folder / name)
    return contents(folder)


@pytest.mark.parametrize("served", ["dense", "fused", "tower"], indirect=True)
@pytest.mark.parametrize("targets", [MIXED, "safetensors,int8,fp8-block", "mlx-3bit,int4,safetensors"])
def test_the_weights_are_fetched_once(weigh, served, tmp_path, targets):
    hub, size = served
    weigh.run("quantize", REPO, "--to", targets, "-o", tmp_path / "together", "--memory", "16MiB")
    assert size <= hub.weight_bytes_sent() < 1.03 * size
    assert contents(tmp_path / "together") == each_alone(weigh, targets, tmp_path / "alone")


def break_off(weigh, served, *arguments):
    hub, size = served
    hub.injections.append(Injection(lambda request: request.first_byte > 0.6 * size, 1000, refusal(410)))
    assert "resumes" in weigh.error("quantize", REPO, *arguments)
    hub.injections.clear()


@pytest.mark.parametrize("served", ["dense", "tower"], indirect=True)
def test_files_and_folders_resume_together(weigh, served, tmp_path):
    out = tmp_path / "out"
    break_off(weigh, served, "--to", MIXED, "-o", out)
    assert [path.suffix for path in out.iterdir()] == [".weigh-partial"] * 3
    report = weigh.json("quantize", REPO, "--to", MIXED, "-o", out, "--memory", "16MiB", "--threads", 3)
    assert report["resumed_share"] > 0.2 and report["transfer"]["bytes"] < 0.8 * served[1]
    assert contents(out) == each_alone(weigh, MIXED, tmp_path / "alone")


def test_a_folder_that_was_begun_alone_resumes_in_company(weigh, served, tmp_path):
    out = tmp_path / "out"
    break_off(weigh, served, "--to", "fp8", "-o", out / "tiny-fp8")
    assert weigh.json("quantize", REPO, "--to", MIXED, "-o", out)["resumed_share"] > 0.2
    assert contents(out) == each_alone(weigh, MIXED, tmp_path / "alone")


def test_progress_in_another_order_is_not_trusted(weigh, served, tmp_path):
    out = tmp_path / "out"
    break_off(weigh, served, "--to", MIXED, "-o", out)
    report = weigh.json("quantize", REPO, "--to", "fp8,int4", "-o", out)
    assert report["resumed_share"] == 0 and "unfinished run" in report["warnings"][0]
    assert each_alone(weigh, "fp8,int4", tmp_path / "alone").items() <= contents(out).items()


def test_one_refused_target_writes_nothing(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "tiny", intermediate_size=320)
    assert "fp8-block" in weigh.error("quantize", model, "--to", "Q8_0,fp8-block", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
