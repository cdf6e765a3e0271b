"""Every report still has its documented JSON fields. The tests "with_the_engine" need scripts/test --all."""

import pytest

# Each report's fields, by the path to the object that holds them. A number in a path is a place in a list.
FIELDS = {
    "inspect tiny": {
        "": "source revision format architecture tensor_count bytes types layers formula",
        "parameters": "total backbone active vision audio mtp",
        "groups.attention": "parameters bytes",
        "transfer": "requests bytes",
    },
    "fit qwen3-8b --gpu rtx3060": {
        "": "device recommended reason runner_up commands requirements ready_made assumptions terms",
        "options.0": "quant weights_bytes kv_bytes state_bytes buffer_bytes projector_bytes reserve_bytes "
        "total_bytes fits verdict max_context",
        "recommendation": "kv_type context offload",
    },
    "fit --gpu rtx3060": {"": "models"},
    "quantize tiny --to Q4_0": {
        "": "part dropped resumed_share calibration_text",
        "outputs.0": "path files target bytes bits_per_weight types projector",
    },
    "edit q8.gguf --set general.name=x": {"": "path files changed removed modelfile"},
    "check tiny": {"": "source ok checks"},
    "diff tiny tiny": {"": "a b identical tensors metadata tokenizer chat_templates"},
    "view tiny": {"": "models"},
    "cache": {"": "folder bytes limit_bytes", "kinds": "headers models baselines results calibration"},
    "gpus": {"": "gpus"},
    "profiles": {"": "profiles"},
}
MEASURING = "--text text.txt --tokens 256 --max-kld 9"
CALIBRATION = "--calibrate text.txt --effort fast"
EVAL = {
    "texts.0": "name field tokens total_tokens",
    "candidates.0": "source bytes top1_agreement perplexity_ratio slices checks likeness passes "
    "failures error",
    "candidates.0.kld": "mean low high p99",
}
ENGINE_FIELDS = {
    f"calibrate tiny {CALIBRATION}": {"": "path bytes tokens matrices text"},
    f"eval tiny q8.gguf -c 64 {MEASURING}": EVAL | {"": "baseline thresholds chosen"},
    f"pick tiny --to Q8_0 --vram 8 --window 64 {MEASURING} {CALIBRATION}": EVAL
    | {"": "baseline thresholds chosen command why_chosen reason"},
    f"publish tiny -o out --to Q8_0 --window 64 {MEASURING} {CALIBRATION}": EVAL
    | {"": "baseline thresholds chosen outputs folder card imatrix upload_command"},
}


def assert_fields(ask, line, fields):
    ask("quantize tiny --to Q8_0 -o q8.gguf")
    report = ask(line)
    assert report["schema"] == 1 and isinstance(report["warnings"], list)
    for path, names in fields.items():
        found = report
        for step in filter(None, path.split(".")):
            found = found[int(step) if step.isdigit() else step]
        assert set(names.split()) - found.keys() == set(), path


@pytest.mark.parametrize("line", FIELDS)
def test_fields(ask, line):
    assert_fields(ask, line, FIELDS[line])


@pytest.mark.parametrize("line", ENGINE_FIELDS, ids=lambda line: line.split()[0])
def test_fields_with_the_engine(ask, tmp_path, line):
    (tmp_path / "text.txt").write_text(" ".join(f"the {n} hens then ate {n * n} oats." for n in range(40)))
    assert_fields(ask, line, ENGINE_FIELDS[line])
