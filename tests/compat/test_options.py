"""Every command still understands its options, and ends with the documented status."""

import shlex

import pytest

SETTING = "--ram 64 --ram-bandwidth 50 --sequences 2 --kv-type q8_0 --ubatch 256 --flash-attn on"
CARDS = "--gpu rtx4090 --gpus 2 -c 32k --runtime llama.cpp"
CALIBRATION = "--calibrate text.txt --effort fast --calibration-memory 4GiB --field body --baseline Q8_0"
KEYS = "--set general.name=x --unset general.url --chat-template text.txt --ollama"
WRITING = (
    "--force --dry-run --tensor-type ffn_up=Q8_0 --lora ./absent --pre-tokenizer gpt-2 --keep-source "
    "--no-projector --no-mtp --memory 512MiB --threads 2"
)
MEASURING = (
    "--text own=text.txt --tokens 512 --exact --whole-model 4GB --checks checks.jsonl --repeat 2 "
    "--max-kld 0.1 --min-top1 90% --min-cosine 0.9 --min-agreement 90% --max-check-drop 5% --html page.html"
)
# A line that is not understood ends with 2, before the source is missed.
UNDERSTOOD = [
    "./absent",
    "inspect ./absent --layers --layer 0 --formula --metadata --tensors --json",
    "inspect acme/absent --revision main",
    "check ./absent --data --against acme/absent",
    "diff ./absent ./absent --data --all",
    "view ./absent -o page.html --force",
    "view ./absent --serve --port 0",
    f"fit ./absent --all --explain --no-projector --no-mtp {CARDS} {SETTING}",
    "fit ./absent --vram 24 --context 4096 --runtime vllm --utilization 0.9",
    f"quantize ./absent --to Q4_K_M,Q8_0 -o out/ {WRITING} {KEYS} {CALIBRATION}",
    "convert ./absent --to Q8_0 --output out/ --imatrix imatrix.gguf --split-size 48GB --part 1/2",
    f"quantize ./absent {CARDS} {SETTING} --calibrate",
    "quantize ./absent --size 4.2GB --save-recipe recipe.json",
    "quantize ./absent --to mlx --bits 4.5 --group-size 64",
    "quantize ./absent --recipe absent.json",
    "quantize ./absent --to safetensors --dtype f16 --original ./absent",
    f"calibrate ./absent -o imatrix.gguf --force --lora ./absent --threads 2 {CALIBRATION}",
    "calibrate ./absent --text text.txt --effort best",
    f"eval ./absent ./absent -c 64 --force --lora ./absent --threads 2 --baseline Q8_0 {MEASURING}",
    f"pick ./absent --prefer quality --to Q4_0 -o out/ {CARDS} {SETTING} {CALIBRATION}",
    f"pick ./absent --vram 8 --window 64 {MEASURING}",
    f"edit absent.gguf -o out.gguf --force -c 4096 {KEYS}",
    f"publish ./absent -o out --repo a/b --base-model a/c --to Q8_0 --cards 8 {WRITING} {KEYS} {MEASURING}",
]
STATUSES = dict.fromkeys(UNDERSTOOD, 3) | {
    "--version": 0,
    "--generate man": 0,
    "fit --help": 0,
    "fit --params 27B --vram 24G": 0,
    "cache --clear calibration": 0,
    "fit qwen3-8b --vram 1 --ram 1": 1,
    "inspect qwen3-8b --no-such-option": 2,
}


@pytest.mark.parametrize("line", STATUSES, ids=lambda line: line[:40])
def test_a_line_ends_with_its_status(weigh, tmp_path, line):
    (tmp_path / "text.txt").write_text("The quick brown fox. " * 200)
    (tmp_path / "checks.jsonl").write_text('{"prompt": "2 + 2?", "exact": 4}\n')
    weigh.run(*shlex.split(line), cwd=tmp_path, status=STATUSES[line], timeout=30)
