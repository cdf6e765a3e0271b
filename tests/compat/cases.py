"""The command lines that record.py puts to a release. The tests read them from its records, not from here."""

from compat.workplace import CALIBRATION, EVAL, EVAL_WITH_CHECKS, MEASURE

# With a source that is absent, a line that is understood ends with 3, and any other with 2.
OPERANDS = {
    "inspect": "./absent",
    "check": "acme/absent",
    "diff": "./absent ./absent",
    "view": "./absent",
    "fit": "./absent",
    "quantize": "./absent --to Q8_0",
    "convert": "./absent --to Q8_0",
    "calibrate": "./absent",
    "eval": "./absent ./absent",
    "pick": "./absent",
}
# A value for each option, or else for its placeholder.
VALUES = {
    "--to": "Q4_0", "--gpu": "rtx4090", "--effort": "fast", "--runtime": "vllm", "--kv-type": "q8_0",
    "--dtype": "f16", "--prefer": "quality", "--tokens": "512", "--pre-tokenizer": "gpt-2",
    "--generate": "man", "--clear": "models", "--checks": "checks.jsonl", "--group-size": "64",
    "N": "2", "REV": "main", "REPO": "acme/tiny", "PAGE.html": "page.html", "COUNT": "27B", "SIZE": "4GB",
    "TOKENS": "512", "on|off": "off", "SHARE": "90%", "OUT": "out", "FILE": "file", "K/N": "1/2",
    "PATTERN=TYPE": "ffn_up=Q8_0", "ADAPTER": "./absent", "[TEXT]": "text.txt", "Q8_0": "Q8_0", "BITS": "4.5",
    "SOURCE": "./absent", "[NAME=]FILE": "own=text.txt", "X": "0.1",
}  # fmt: skip
# What must come with an option, and the operands that it takes in place of the usual ones.
COMPANIONS = {
    "--against": "--data",
    "--gpus": "--gpu rtx4090",
    "--max-check-drop": "--checks checks.jsonl",
    "--repeat": "--checks checks.jsonl",
    "--part": "--split-size 1MB",
}
OTHER_OPERANDS = {
    "--params": "--vram 80",
    "--group-size": "./absent --to mlx-4bit",
    "--dtype": "./absent --to mlx-4bit",
    "--original": "./absent --to safetensors",
    **dict.fromkeys(["--size", "--bits", "--recipe"], "./absent"),
}
CHOICES = {
    "--generate {}": "man bash zsh fish",
    "cache --clear {}": "headers models baselines results calibration all",
    "fit qwen3-8b --vram 80 --runtime {}": "llama.cpp vllm mlx",
    "fit qwen3-8b --vram 80 --kv-type {}": "f16 q8_0 q4_0 q8_0/f16",
    "calibrate ./absent --effort {}": "fast normal best",
    "pick ./absent --prefer {}": "size quality",
    "quantize tiny --to safetensors --dry-run --dtype {}": "bf16 f16 f32",
    "help {}": "fit",
}

GGUF = "tiny-gguf/tiny-Q4_0.gguf"
RIGHT, WRONG = "$SERVER/right/v1#a", "$SERVER/wrong/v1#b"
REPORTS = {
    "inspect": [
        "tiny",
        "inspect acme/tiny --layers --layer 0 --formula --metadata --tensors",
        f"inspect {GGUF} --metadata --tensors",
        "inspect altered-8B",
        "inspect sets",
        "inspect qwen3-30b-a3b",
        "inspect tiny --layer 99",
        "inspect",
        "inspect text.txt",
        "inspect acme/absent",
    ],
    "check": [
        "check acme/tiny --data",
        "check altered-8B",
        "check text.txt",
        "check",
        "check acme/absent",
    ],
    "diff": [
        "diff acme/tiny tiny --data",
        f"diff tiny {GGUF} --data --all",
        "diff tiny altered-8B --data",
        "diff altered-8B tiny",
        "diff tiny",
        "diff tiny ./absent",
    ],
    "view": [
        f"view acme/tiny {GGUF} altered-8B qwen3-30b-a3b",
        "view tiny --no-such-option",
        "view ./absent",
    ],
    "fit": [
        "fit acme/tiny --gpu rtx4090",
        "fit qwen3-8b qwen3-30b-a3b --vram 12 --ram 64 --explain",
        "fit qwen3-8b --gpu rtx4090 --runtime vllm",
        "fit --params 27B --gpu rtx4090",
        "fit qwen3-8b --vram 1",
        "fit qwen3-8b --gpu no-such-card",
        "fit ./absent --gpu rtx4090",
    ],
    "quantize": [
        "quantize acme/tiny --to Q8_0,Q4_0 -o made/ --ollama",
        "convert tiny --to mlx-4bit,Q8_0 --dry-run",
        "quantize altered-8B --to Q8_0 --dry-run",
        "quantize tiny --to Q8_0 --split-size 40kB --part 1/2 -o parts/",
        "quantize tiny --vram 100MB",
        "quantize tiny --to Q9",
        "quantize ./absent --to Q8_0",
        f"quantize tiny --to Q8_0 -o {GGUF}",
    ],
    "eval": [
        f"eval {RIGHT} {WRONG} --checks checks.jsonl --max-check-drop 100%",
        f"eval {RIGHT} {WRONG} --checks checks.jsonl --max-check-drop 5%",
        "eval tiny",
    ],
    "cache": ["cache", "cache --clear", "cache --clear no-such-kind"],
    "gpus": ["gpus", "gpus more"],
    "profiles": ["profiles", "profiles more"],
}

PICK = f"pick tiny --to Q8_0,Q4_0 {CALIBRATION} --text text.txt --tokens 256 --window 64"
ENGINE_REPORTS = {
    "calibrate": [
        f"calibrate tiny {CALIBRATION}",
        "calibrate tiny --effort none",
        "calibrate ./absent",
    ],
    "quantize": [
        f"quantize tiny --bits 6 {CALIBRATION}",
        f"quantize tiny --size 1kB {CALIBRATION}",
    ],
    "eval": [
        EVAL,
        f"{EVAL_WITH_CHECKS} --min-top1 1% --max-check-drop 100%",
        EVAL.replace("--max-kld 9", "--max-kld 0"),
        f"eval tiny templated {MEASURE}",
        "eval tiny tiny --tokens 1",
        "eval tiny ./absent",
    ],
    "pick": [
        f"{PICK} --vram 8 --max-kld 9",
        f"{PICK} --vram 8 --max-kld 0",
        f"{PICK} --vram 100MB",
        "pick tiny --prefer none",
        "pick ./absent --vram 8",
    ],
}
