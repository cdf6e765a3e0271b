"""What sentence-transformers reads beside a model is applied, or weigh stops. llama-server runs each file."""

import json
import string

import numpy as np
import pytest
import torch
from peft import LoraConfig
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.cross_encoder.modules import LogitScore
from sentence_transformers.sentence_transformer.modules import LayerNorm, Pooling
from test_embedders import convert, cosine, tiny_encoder
from tiny_models import SMALL, save, tiny_model
from tokenizers import Tokenizer, processors
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, BertTokenizer

import llama_cpp

TEXTS = ["the cat sat on the mat", "a quick brown fox, and then another one that is slower"]
WORDS = [
    "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase, *string.punctuation,
    *("##" + letter for letter in string.ascii_lowercase), *(f"w{i}" for i in range(60)),
]  # fmt: skip
PLAIN = {"bias": False, "activation_function": None}
PAIR_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}So:{% endif %}"
)


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def bert(folder, model_class=AutoModel, added=(), **changes):
    tiny_encoder("bert", model_class, **changes).save_pretrained(folder)
    tokenizer = BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)})
    tokenizer.add_tokens(list(added))
    tokenizer.save_pretrained(folder)
    return folder


def padded(folder):
    edit(
        folder / "tokenizer_config.json", pad_token="<|endoftext|>", tokenizer_class="PreTrainedTokenizerFast"
    )
    return folder


def decoder(folder, case="qwen3", **changes):
    return padded(save(tiny_model(case, tie_word_embeddings=True, **changes).model, folder))


def gemma(folder):
    config = AutoConfig.for_model(
        "gemma3_text", **SMALL | {"num_hidden_layers": 6, "head_dim": 16, "query_pre_attn_scalar": 16},
        use_bidirectional_attention=True, sliding_window=8,
    )  # fmt: skip
    model = AutoModel.from_config(config)
    for values in model.parameters():
        values.data.add_(torch.randn_like(values) * 0.1)
    return padded(save(model, folder))


def modern(folder):
    return padded(save(tiny_encoder("modernbert"), folder))


def frame(folder, single, pair=None):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(["<|im_end|>"])
    marks = [(text, tokenizer.token_to_id(text)) for text in ("<|endoftext|>", "<|im_end|>")]
    tokenizer.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=marks)
    tokenizer.save(str(folder / "tokenizer.json"))
    edit(folder / "tokenizer_config.json", eos_token="<|im_end|>")
    return folder


def embedder(base, *modules, pooling="mean", **options):
    model = SentenceTransformer(modules=[Transformer(str(base)), Pooling(64, pooling), *modules], **options)
    model.save(str(base.parent / "embedder"), create_model_card=False)
    return base.parent / "embedder"


def served(file, *options):
    return llama_cpp.serving(f"llama-server -m {file} -t 1 -fa off --no-warmup {' '.join(options)}")


def assert_same_vectors(source, file, texts=TEXTS, form="{}"):
    theirs = SentenceTransformer(str(source)).encode(texts, batch_size=1)
    with served(file, "--embeddings") as ask:
        ours = ask("v1/embeddings", {"input": [form.format(text) for text in texts]})["data"]
    for own, expected in zip(ours, theirs, strict=True):
        assert cosine(np.array(own["embedding"]), expected) > 0.9999


def scores_of(file):
    with served(file, "--reranking") as ask:
        results = ask("rerank", {"query": "who sat?", "documents": TEXTS})["results"]
    return [result["relevance_score"] for result in sorted(results, key=lambda result: result["index"])]


def predicted(source):
    return CrossEncoder(str(source)).predict([("who sat?", text) for text in TEXTS], batch_size=1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("base", "pooling", "modules"),
    [
        (gemma, "mean", lambda: [Dense(64, 128, **PLAIN), Dense(128, 64, **PLAIN), Normalize()]),
        (gemma, "mean_sqrt_len_tokens", lambda: [Normalize(), Dense(64, 32, use_residual=True, **PLAIN)]),
        (bert, "cls", lambda: [Dense(64, 64), Normalize()]),
        (bert, "cls", lambda: [Dense(64, 64), Dense(64, 96, activation_function=None)]),
        (modern, "mean", lambda: [Dense(64, 32, activation_function=None)]),
        (lambda folder: decoder(folder, "lfm2"), "mean", lambda: [Dense(64, 32, activation_function=None)]),
    ],
)
def test_dense_modules_go_where_llama_cpp_has_a_place(weigh, tmp_path, base, pooling, modules):
    source = embedder(base(tmp_path / "base"), *modules(), pooling=pooling)
    file = convert(weigh, source, tmp_path)
    assert_same_vectors(source, file)
    (output,) = weigh.json("quantize", file, "--to", "IQ4_NL", "--dry-run")["outputs"]
    assert {t["type"] for t in output["tensors"] if t["name"].startswith(("dense_", "cls."))} == {"F32"}
    weigh.run("check", file, "--data", "--against", source)
    assert "--embeddings" in weigh.json("fit", file, "--vram", 8)["commands"][-1]


def test_a_text_ends_as_the_tokenizer_ends_it(weigh, tmp_path):
    source = embedder(frame(decoder(tmp_path / "base"), "$A <|endoftext|>"), pooling="lasttoken")
    file = convert(weigh, source, tmp_path)
    assert_same_vectors(source, file)

    def text_ends(*options, status=0):
        checks = weigh.json("check", file, *options, status=status)["checks"]
        return next(check["status"] for check in checks if check["name"] == "text_ends")

    assert text_ends("--data", "--against", source) == "pass"
    weigh.run("edit", file, "--set", "tokenizer.ggml.eos_token_id=<|im_end|>")
    assert text_ends() == "warn"
    assert text_ends("--data", "--against", source, status=1) == "fail"


def test_arguments_for_the_config_and_the_tokenizer_are_applied(weigh, tmp_path):
    source = embedder(decoder(tmp_path / "base"))
    edit(
        source / "sentence_bert_config.json",
        config_args={"rms_norm_eps": 0.1},
        tokenizer_args={"add_eos_token": True},
    )
    assert_same_vectors(source, convert(weigh, source, tmp_path))


def test_a_decoder_may_attend_both_ways(weigh, tmp_path):
    source = embedder(decoder(tmp_path / "base", is_causal=False))
    assert_same_vectors(source, convert(weigh, source, tmp_path))


def test_added_words_match_in_any_case(weigh, tmp_path):
    source = embedder(bert(tmp_path / "base", added=["zorblat", "QuuxNet"]))
    assert_same_vectors(source, convert(weigh, source, tmp_path), ["a Zorblat, zorblat", "quuxnet QUUXNET"])


def test_a_text_that_the_original_cuts_is_refused(weigh, tmp_path):
    source = embedder(bert(tmp_path / "base"))
    edit(source / "sentence_bert_config.json", max_seq_length=32)
    with served(convert(weigh, source, tmp_path), "--embeddings") as ask:
        (ours,) = ask("v1/embeddings", {"input": "a " * 29})["data"]
        with pytest.raises(RuntimeError, match="context"):
            ask("v1/embeddings", {"input": "a " * 31})
    assert cosine(np.array(ours["embedding"]), SentenceTransformer(str(source)).encode("a " * 29)) > 0.9999


def test_prompts_are_quoted_and_measured_with(weigh, tmp_path):
    prompts = {"query": "find a page about: ", "topic": "sort this: "}
    source = embedder(bert(tmp_path / "base"), prompts=prompts, default_prompt_name="query")
    file = tmp_path / "m.gguf"
    printed = weigh.run("quantize", source, "--to", "Q4_0", "-o", file).stdout
    assert 'Put "find a page about: " before each text' in printed and '"sort this: "' in printed

    # Each line is a passage of its own.
    lines = [" ".join(f"w{(i + 1) * k % 59 + 1:02}"[:3] for k in range(60)) + "." for i in range(36)]
    (tmp_path / "text.txt").write_text(" ".join(lines))
    report = weigh.json("eval", source, file, "--text", tmp_path / "text.txt", status=(0, 1))
    with served(file, "--embeddings") as ask:
        ours = ask("v1/embeddings", {"input": [prompts["query"] + line for line in lines]})["data"]
    theirs = SentenceTransformer(str(source)).encode(lines)
    expected = np.mean([cosine(np.array(a["embedding"]), b) for a, b in zip(ours, theirs, strict=True)])
    measured = report["candidates"][0]["likeness"]["cosine"]["mean"]
    assert 1 - measured == pytest.approx(1 - expected, rel=0.02)


def test_an_embedders_chat_template_is_quoted(weigh, tmp_path):
    base = decoder(tmp_path / "base")
    (base / "chat_template.jinja").write_text(PAIR_TEMPLATE)
    source = embedder(base, pooling="lasttoken")
    printed = weigh.run("quantize", source, "--to", "F32", "-o", tmp_path / "m.gguf").stdout
    assert 'Put "user: " before each text, and "<|endoftext|>" after it' in printed
    assert_same_vectors(source, tmp_path / "m.gguf", form="user: {}<|endoftext|>")


def test_an_adapter_brings_its_own_modules(weigh, tmp_path):
    base = embedder(bert(tmp_path / "base"), prompts={"query": "old: "}, default_prompt_name="query")
    model = SentenceTransformer(modules=[Transformer(str(base)), Pooling(64, "cls"), Dense(64, 64)])
    model.add_adapter(LoraConfig(target_modules=["query", "value"], init_lora_weights=False))
    model.save(str(tmp_path / "adapter"), create_model_card=False)
    assert_same_vectors(tmp_path / "adapter", convert(weigh, tmp_path / "adapter", tmp_path))
    weigh.run(
        "quantize", base, "--lora", tmp_path / "adapter", "--to", "safetensors", "-o", tmp_path / "merged"
    )
    merged = SentenceTransformer(str(tmp_path / "merged")).encode(TEXTS)
    np.testing.assert_allclose(merged, model.eval().encode(TEXTS), atol=1e-4)


@pytest.mark.parametrize("weights", ["", "0_Transformer"])
def test_a_folder_carries_modules_of_any_name(weigh, tmp_path, weights):
    source = embedder(bert(tmp_path / "base"), Dense(64, 32), LayerNorm(32), truncate_dim=16)
    listed = (source / "modules.json").read_text()
    (source / "2_Dense").rename(source / "projection")
    (source / "modules.json").write_text(
        listed.replace("2_Dense", "projection").replace('""', f'"{weights}"')
    )
    (source / weights).mkdir(exist_ok=True)
    for pattern in ("config.json", "model.safetensors", "tokenizer*", "sentence_bert_config.json"):
        for path in list(source.glob(pattern)):
            path.rename(source / weights / path.name)
    weigh.run("quantize", source, "--to", "safetensors", "-o", tmp_path / "q")
    ours, theirs = (SentenceTransformer(str(folder)).encode(TEXTS) for folder in (tmp_path / "q", source))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert "LayerNorm" in weigh.error("quantize", source, "--to", "F16", "-o", tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("1_Pooling/config.json", {"temperature": 2}, "temperature"),
        ("sentence_bert_config.json", {"do_lower_case": True}, "lower case"),
        ("sentence_bert_config.json", {"query_length": 8}, "query_length"),
        ("sentence_bert_config.json", {"model_args": {"variant": "other"}}, "variant"),
        ("config_sentence_transformers.json", {"truncate_dim": 16}, "first 16 values"),
        ("config_sentence_transformers.json", {"whitening": "pca"}, "whitening"),
        ("sentence_bert_config.json", {"config_args": {"is_causal": False}}, "is_causal"),
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}, "own code"),
    ],
)
def test_an_approximation_must_be_asked_for(weigh, tmp_path, name, changes, cause):
    source = embedder(decoder(tmp_path / "base"))
    edit(source / name, **changes)
    command = ["quantize", source, "--to", "F16", "-o", tmp_path / "m.gguf"]
    error = weigh.error(*command, status=2)
    assert cause in error and "--allow approximation" in error
    assert cause in str(weigh.json(*command, "--allow", "approximation")["warnings"])


def test_an_unpooled_prompt_stops_only_a_model_that_has_one(weigh, tmp_path):
    source = embedder(bert(tmp_path / "base"))
    edit(source / "1_Pooling/config.json", include_prompt=False)
    edit(source / "sentence_bert_config.json", backend="torch")
    assert_same_vectors(source, convert(weigh, source, tmp_path))
    edit(source / "config_sentence_transformers.json", prompts={"query": "find: "})
    error = weigh.error("quantize", source, "--to", "F16", "-o", tmp_path / "p.gguf", status=2)
    assert "prompt out of its pooling" in error


def test_fit_says_what_quantize_would(weigh, tmp_path):
    source = embedder(bert(tmp_path / "base"), prompts={"query": "find: "}, default_prompt_name="query")
    for model in (source, convert(weigh, source, tmp_path)):
        assert 'Put "find: " before' in weigh.run("fit", model, "--vram", 8).stdout
    edit(source / "1_Pooling/config.json", pooling_mode="max")
    assert "pools by max" in str(weigh.json("fit", source, "--vram", 8)["warnings"])


def test_pick_makes_a_doubtful_folder_once_allowed(weigh, tmp_path):
    source = embedder(modern(tmp_path / "base"))
    command = ["pick", source, "--vram", 8, "--runtime", "vllm", "--to", "int8", "--tokens", "2k"]
    command += ["--min-agreement", "10%", "-o", tmp_path / "q"]
    assert "--allow unknown-family" in weigh.error(*command, status=2)
    weigh.run(*command, "--allow", "unknown-family")
    assert (tmp_path / "q/modules.json").exists()


def test_eval_takes_no_approximation_for_the_original(weigh, tmp_path):
    source = embedder(decoder(tmp_path / "base"))
    edit(source / "sentence_bert_config.json", do_lower_case=True)
    assert "lower case" in weigh.run("eval", source, source, "--tokens", "4k", status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("sentence_transformers.", "own_code.", "own_code"), ("1_Pooling", "../1_Pooling", "leads out")],
)
def test_foreign_modules_are_refused(weigh, tmp_path, old, new, cause):
    listed = embedder(bert(tmp_path / "base")) / "modules.json"
    listed.write_text(listed.read_text().replace(old, new))
    assert cause in weigh.error("quantize", listed.parent, "--to", "F16", "-o", tmp_path / "m.gguf")


@pytest.mark.parametrize("false_token", [None, 80])
def test_a_reranker_answers_through_its_chat_template(weigh, tmp_path, false_token):
    base = padded(save(tiny_model("qwen3"), tmp_path / "base"))
    (base / "chat_template.jinja").write_text(PAIR_TEMPLATE)
    options = {"chat_template": {"add_generation_prompt": True}}
    layers = Transformer(str(base), transformer_task="text-generation", processing_kwargs=options)
    CrossEncoder(
        modules=[layers, LogitScore(70, false_token)], prompts={"web": "Judge."}, default_prompt_name="web"
    ).save(str(tmp_path / "m"), create_model_card=False)
    ours = scores_of(convert(weigh, tmp_path / "m", tmp_path))
    np.testing.assert_allclose(ours, predicted(tmp_path / "m"), atol=1e-3)


def test_a_pair_is_joined_as_the_tokenizer_joins_it(weigh, tmp_path):
    model = tiny_encoder("xlm-roberta", AutoModelForSequenceClassification, num_labels=1)
    single = "<|endoftext|> $A <|endoftext|>"
    source = frame(
        padded(save(model, tmp_path / "m")), single, "<|endoftext|> $A <|im_end|> $B <|endoftext|>"
    )
    ours = torch.tensor(scores_of(convert(weigh, source, tmp_path))).sigmoid()
    np.testing.assert_allclose(ours, predicted(source), atol=1e-3)


def test_altered_positions_do_not_go_back_into_a_folder(weigh, tmp_path):
    source = bert(tmp_path / "m", AutoModelForSequenceClassification, num_labels=1)
    file = convert(weigh, source, tmp_path, "F32", "--allow", "approximation")
    error = weigh.error("quantize", file, "--to", "safetensors", "--original", source, "-o", tmp_path / "q")
    assert "positions are altered" in error
