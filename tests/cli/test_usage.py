"""The slips that newcomers make."""

import pytest


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("quantise m", "no command 'quantise'"),
        ("m fit", "`weigh fit`"),
        ("--gpu rtx4090 fit m", "`weigh fit`"),
        ("-V", "`weigh --help`"),
        ("quantize m Q4_K_M", "--to"),
        ("cache clear", "--clear"),
        ("quantize --calibrate m --to Q8_0", "source first"),
        ("quantize m --to Q8_0 -o --dry-run", "--output has no value"),
        ("quantize m --to Q8_0 --output= --force", "--output has no value"),
        ("--generate csh", "zsh"),
    ],
)
def test_a_slip_gets_its_remedy(weigh, words, advice):
    assert advice in weigh.error(*words.split(), status=2)


def test_a_misplaced_address_keeps_its_secrets(weigh):
    error = weigh.error("inspect", "m", "http://me:SECRET@127.0.0.1:1/m.gguf?sig=SECRET", status=2)
    assert "m.gguf" in error and "SECRET" not in error


def test_a_share_may_be_a_percentage(weigh):
    command = ["fit", "qwen3-8b", "--gpu", "h100", "--runtime", "vllm", "--utilization"]
    assert weigh.json(*command, "50%") == weigh.json(*command, 0.5) != weigh.json(*command, 0.9)
