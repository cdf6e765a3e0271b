"""Whatever `edit` accepts, llama.cpp still runs."""

import shutil

import pytest
from tiny_models import save, tiny_model

import llama_cpp

# Some that a file lacks, beside those that it has.
ABSENT = {
    "{}.rope.scaling.original_context_length": ["32k", "4096"],
    "{}.rope.scaling.type": ["YaRN", "yarn"],
    "{}.rope.scaling.factor": ["4"],
    "{}.rope.scaling.finetuned": ["1"],
    "{}.attention.causal": ["0"],
    "{}.attention.sliding_window": ["1e3", "-1"],
    "{}.expert_used_count": ["1", "99"],
    "{}.pooling_type": ["mean", "9", "1"],
    "{}.nextn_predict_layers": ["99"],
    "tokenizer.ggml.pre": ["unheard-of", "qwen2"],
    "tokenizer.ggml.model": ["llama"],
    "tokenizer.ggml.scores": ["1"],
    "tokenizer.ggml.eot_token_id": ["99999", "5"],
    "tokenizer.ggml.remove_extra_whitespaces": ["0"],
}


@pytest.mark.parametrize("case", ["qwen3moe", "gpt2"])
def test_an_edit_is_refused_or_the_file_runs(weigh, tmp_path, case):
    original, edited = tmp_path / "q.gguf", tmp_path / "edited.gguf"
    weigh.run("quantize", save(tiny_model(case), tmp_path / "m"), "--to", "Q8_0", "-o", original)
    keys = weigh.json(original, "--metadata")["metadata"]
    name = keys["general.architecture"]
    edits = [f"--set={key.format(name)}={value}" for key, values in ABSENT.items() for value in values]
    for key in keys:
        if key.startswith(name):
            edits += [f"--unset={key}", f"--set={key}=0", f"--set={key}=999"]
    accepted = 0
    for edit in edits:
        shutil.copy(original, edited)
        if weigh.run("edit", edited, edit, status=(0, 2)).returncode == 0:
            assert llama_cpp.logits(edited, [1, 2, 3]).size > 0, edit
            accepted += 1
        else:
            assert edited.read_bytes() == original.read_bytes()
    assert accepted >= 8
