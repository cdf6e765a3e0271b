"""`weigh edit`, and the same options of `quantize`."""

import json
import stat

import pytest

from chat_templates import STYLES
from checkpoints import contents, write_tiny_model
from mock_hub import MockHub


@pytest.fixture
def gguf(weigh, tmp_path):
    (tmp_path / "q").mkdir()
    weigh.run("quantize", write_tiny_model(tmp_path / "m"), "--to", "Q4_K_M", "-o", tmp_path / "q/m.gguf")
    return tmp_path / "q/m.gguf"


def keys_of(weigh, path):
    return weigh.json(path, "--metadata")["metadata"]


def tensor_bytes(weigh, path):
    return path.read_bytes()[-weigh.json(path)["bytes"] :]


def test_keys_change_and_tensors_do_not(weigh, gguf):
    gguf.chmod(0o600)
    before, data = keys_of(weigh, gguf), tensor_bytes(weigh, gguf)
    edits = [
        "general.name=42",
        "tokenizer.ggml.eos_token_id=he",
        "llama.rope.freq_base=500000",
        'general.tags=["a", "é"]',
    ]
    edits += ["general.sampling.temp=1", "tokenizer.ggml.add_bos_token=True", "general.description=a=b"]
    weigh.run("edit", gguf, *(f"--set={edit}" for edit in edits), "--unset", "tokenizer.ggml.bos_token_id")
    del before["tokenizer.ggml.bos_token_id"]
    assert keys_of(weigh, gguf) == before | {
        "general.name": "42",
        "tokenizer.ggml.eos_token_id": 256,
        "llama.rope.freq_base": 500000,
        "general.tags": ["a", "é"],
        "general.sampling.temp": 1,
        "tokenizer.ggml.add_bos_token": True,
        "general.description": "a=b",
    }
    # GGUF's number for a float of 32 bits follows each key.
    assert b"freq_base\6\0\0\0" in gguf.read_bytes() and b"sampling.temp\6\0\0\0" in gguf.read_bytes()
    assert tensor_bytes(weigh, gguf) == data
    assert (list(contents(gguf.parent)), stat.S_IMODE(gguf.stat().st_mode)) == (["m.gguf"], 0o600)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "llama.context_length=-1"], "u32"),
        (["--set", "llama.context_length=5000000000"], "u32"),
        (["--set", "llama.rope.freq_base=1e99"], "f32"),
        (["--set", "llama.rope.freq_base=0"], "1 or more"),
        (["--set", "llama.rope.scaling.factor=-1"], "0 or more"),
        (["--set", "tokenizer.ggml.add_bos_token=maybe"], "bool"),
        (["--set", "tokenizer.ggml.eos_token_id=9999"], "a number below"),
        (["--set", 'tokenizer.ggml.tokens=["a"]'], "must keep"),
        (["--set", "llama.block_count=9"], "describes the tensors"),
        (["--set", "llama.rope.scaling.original_context_length=32k"], "u32"),
        (["--set", "llama.rope.scaling.type=YaRN"], "yarn"),
        (["--set", "llama.rope.dimension_count=2"], "describes the tensors"),
        (["--set", "llama.expert_used_count=2"], "no experts"),
        (["--set", "tokenizer.ggml.pre=qwen3"], "qwen2"),
        (["--set", "general.name"], "general.name=Mine"),
        (["--unset", "eos_token_id"], "tokenizer.ggml.eos_token_id"),
        (["--unset", "tokenizer.ggml.tokens"], "cannot load"),
        ([], "no change"),
    ],
)
def test_a_bad_change_leaves_the_file_alone(weigh, gguf, options, cause):
    before = contents(gguf.parent)
    assert cause in weigh.error("edit", gguf, *options, status=2)
    assert contents(gguf.parent) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{% for m in messages %}\n{{ m }}", "llama.cpp takes"),
        ("{{ messages", "llama.cpp takes"),
        ("{% if messages %}{% endfor %}", "endfor"),
        ("{{ range .Messages }}{{ .Content }}{{ end }}", "Unexpected token: ."),
        ("{{ " + "(" * 100_000 + "messages }}", "levels deep"),
        ("Hello", "no chat template"),
    ],
    ids=range(6),
)
def test_a_template_must_parse(weigh, gguf, text, cause):
    (gguf.parent / "t.jinja").write_text(text)
    assert cause in weigh.error("edit", gguf, "--chat-template", gguf.parent / "t.jinja")


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("t.jinja", STYLES["qwen"].replace("\n", "\r\n").encode("utf-8-sig")),
        ("t.txt", STYLES["qwen"].encode("utf-16")),
        ("tokenizer_config.json", json.dumps({"chat_template": STYLES["qwen"]}).encode()),
    ],
    ids=range(3),
)
def test_a_template_as_people_save_it(weigh, gguf, tmp_path, name, saved):
    (tmp_path / name).write_bytes(saved)
    weigh.run("edit", gguf, "--chat-template", tmp_path / name)
    assert STYLES["qwen"].encode() in gguf.read_bytes()


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("{% for m in messages %}{{ loop.index }}: {{ m.content }}{% endfor %}", "by their number"),
        ("{% for m in messages %}{{ m.content | upper }}{% endfor %}", "changes the text"),
        ("{{ strftime_now('%A') }}" + STYLES["chatml"], "a time that Ollama lacks"),
        ("{{ messages | wordwrap }}", "'wordwrap'"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "levels deep"),
    ],
)
def test_what_ollama_cannot_match_must_be_allowed(weigh, gguf, text, difference):
    command = ["edit", gguf, "--set", f"tokenizer.chat_template={text}", "--ollama"]
    assert difference in weigh.error(*command, status=2)
    (warning,) = weigh.json(*command, "--allow", "approximation")["warnings"]
    assert difference in warning


@pytest.mark.parametrize(
    ("start", "note"),
    [
        ("{{ raise_exception('no') if messages[0].role == 'system' }}", "refuses a system"),
        ("{{ 'deep' if enable_thinking }}", "turns thinking on"),
        ("{{ tools or '' }}", "use Ollama 0.30"),
        ("{{ tools or '' }}<|start|><|end|>", "use llama-server"),
    ],
)
def test_what_no_modelfile_can_mend_is_said(weigh, gguf, start, note):
    edit = f"tokenizer.chat_template={start}{STYLES['chatml']}"
    (warning,) = weigh.json("edit", gguf, "--set", edit, "--ollama")["warnings"]
    assert note in warning


def test_a_modelfile_alone_touches_nothing_else(weigh, gguf):
    written = gguf.stat().st_mtime_ns
    for _ in range(2):
        weigh.run("edit", gguf, "--ollama", "-c", "4k")
    assert gguf.with_suffix(".Modelfile").read_text() == "FROM ./m.gguf\nPARAMETER num_ctx 4096\n"
    assert "--force" in weigh.error("edit", gguf, "--ollama", "-c", "8k")
    assert gguf.stat().st_mtime_ns == written


def test_a_link_is_followed(weigh, gguf, tmp_path):
    (tmp_path / "link.gguf").symlink_to(gguf)
    weigh.run("edit", tmp_path / "link.gguf", "--set", "general.name=Mine")
    assert (tmp_path / "link.gguf").is_symlink() and keys_of(weigh, gguf)["general.name"] == "Mine"


def test_a_split_set(weigh, tmp_path):
    weigh.run(
        "quantize",
        write_tiny_model(tmp_path / "m"),
        "--to",
        "Q8_0",
        "--split-size",
        "400kB",
        "-o",
        f"{tmp_path}/q/",
    )
    before = contents(tmp_path / "q")
    first, second = (tmp_path / "q" / name for name in sorted(before)[:2])
    copy = weigh.json("edit", second, "--set", "general.name=Copy", "-o", tmp_path / "copy.gguf")
    assert len(copy["files"]) == len(before) and contents(tmp_path / "q") == before
    weigh.run("edit", first, "--set", "general.name=Copy")
    assert [name for name, data in contents(tmp_path / "q").items() if data != before[name]] == [first.name]
    weigh.run("diff", first, copy["path"], "--data")
    assert keys_of(weigh, first)["general.name"] == "Copy"


def test_a_file_on_the_hub_needs_an_output(weigh, gguf, tmp_path):
    command = ["edit", "acme/q", "--set", "general.name=Mine"]
    with MockHub({"acme/q": gguf.parent}) as hub:
        hub.publish_hashes()
        assert "-o" in weigh.error(*command, status=2, env=hub.environment())
        weigh.run(*command, f"-o={tmp_path}/mine.gguf", env=hub.environment())
    assert tensor_bytes(weigh, tmp_path / "mine.gguf") == tensor_bytes(weigh, gguf)


def test_quantize_takes_the_same_options(weigh, tmp_path):
    (tmp_path / "t.jinja").write_text(STYLES["chatml"])
    command = ["quantize", write_tiny_model(tmp_path / "m"), "--chat-template", tmp_path / "t.jinja", "--to"]
    weigh.run(*command, "Q8_0", "-o", tmp_path / "m.gguf", "--set", "general.name=Mine", "--ollama")
    assert keys_of(weigh, tmp_path / "m.gguf")["general.name"] == "Mine"
    assert 'PARAMETER stop "<|im_end|>"' in (tmp_path / "m.Modelfile").read_text()
    weigh.run(*command, "int8", "-o", tmp_path / "folder")
    assert (tmp_path / "folder/chat_template.jinja").read_text() == STYLES["chatml"]
    assert "for GGUF" in weigh.error(*command, "int8", "--set", "a=b", status=2)
