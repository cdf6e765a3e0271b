"""Embedders, rerankers and classifiers give transformers' tokens, vectors and scores in stock llama.cpp."""

import itertools
import json
import random
import re

import numpy as np
import pytest
import torch
from tiny_models import SMALL, random_ids, save, tiny_model
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import llama_cpp
from mock_hub import MockHub

IDS = [token + 3 for token in random_ids(50)]
ENCODER = {key: SMALL[key] for key in SMALL if key != "num_key_value_heads"} | {"pad_token_id": 1}
MODERN = {"num_hidden_layers": 4, "local_attention": 16, "cls_token_id": 0, "sep_token_id": 2}
ENCODERS = {
    "bert": {}, "roberta": {}, "xlm-roberta": {}, "camembert": {}, "distilbert": {"hidden_dim": 96},
    "nomic_bert": {}, "modernbert": MODERN | {"classifier_pooling": "mean"},
}  # fmt: skip
TEXTS = [
    "The quick brown fox doesn't jump over 1,234 lazy dogs!", "  Two  spaces,\ta tab\nand a line. ",
    "Zażółć gęślą jaźń; naïve café, ÉCOLE", "北京是中国的首都。Привет, мир!", "ｆｕｌｌ ﬁ 🙂 unaffable ## x",
]  # fmt: skip
QUERY = "How many people live in Berlin?"
DOCUMENTS = [
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Berlin is well known for its museums.", "Many people live in Paris, the capital of France.",
    "Bananas are yellow when they are ripe.",
]  # fmt: skip
APPROXIMATE = ["--allow", "approximation"]


def tiny_encoder(model_type, model_class=AutoModel, **changes):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **ENCODER | ENCODERS[model_type] | changes)
    model = model_class.from_config(config, attn_implementation="eager").eval()
    for values in model.parameters():
        values.data.add_(torch.randn_like(values) * 0.1)
    return model


def add_modules(folder, *kinds, **pooling):
    names = ["Transformer", "Pooling", *kinds]
    modules = [
        {"path": f"{i}_{name}" if i else "", "type": f"sentence_transformers.models.{name}"}
        for i, name in enumerate(names)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return folder


def convert(weigh, source, tmp_path, target="F32", *options):
    weigh.run("quantize", source, "--to", target, "-o", tmp_path / f"{target}.gguf", *options)
    return tmp_path / f"{target}.gguf"


@torch.no_grad()
def states_of(model, ids):
    return model(torch.tensor([ids])).last_hidden_state[0].numpy()


def cosine(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def reranked(weigh, model):
    (command,) = weigh.json("fit", model, "--vram", 8, "-c", 256)["commands"]
    with llama_cpp.serving(command) as ask:
        results = ask("rerank", {"query": QUERY, "documents": DOCUMENTS})["results"]
    return np.array(
        [result["relevance_score"] for result in sorted(results, key=lambda result: result["index"])]
    )


@pytest.mark.parametrize("model_type", ENCODERS)
def test_vectors(weigh, tmp_path, model_type):
    model = tiny_encoder(model_type)
    file = convert(weigh, save(model, tmp_path / "m"), tmp_path)
    np.testing.assert_allclose(llama_cpp.pooled(file, IDS), states_of(model, IDS).mean(axis=0), atol=2e-3)
    weigh.run("check", file, "--data", "--against", tmp_path / "m")


@pytest.mark.parametrize(
    ("model_type", "labels"), [("bert", 3), ("bert", 1), ("xlm-roberta", 3), ("modernbert", 3)]
)
def test_a_classifiers_scores(weigh, tmp_path, model_type, labels):
    model = tiny_encoder(model_type, AutoModelForSequenceClassification, num_labels=labels)
    unaltered = ["--set", "bert.assumed_query_tokens=0"] if labels == 1 else []
    ours = llama_cpp.pooled(convert(weigh, save(model, tmp_path / "m"), tmp_path, "F32", *unaltered), IDS)
    np.testing.assert_allclose(ours, model(torch.tensor([IDS])).logits[0].detach(), atol=5e-3)


def test_a_modernbert_classifier_may_read_its_first_token(weigh, tmp_path):
    model = tiny_encoder(
        "modernbert", AutoModelForSequenceClassification, classifier_pooling="cls", num_labels=3
    )
    ours = llama_cpp.pooled(convert(weigh, save(model, tmp_path / "m"), tmp_path), IDS)
    np.testing.assert_allclose(ours, model(torch.tensor([IDS])).logits[0].detach(), atol=5e-3)


@pytest.mark.parametrize(
    ("pooling", "row"),
    [({"pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}, -1), ({"pooling_mode": "cls"}, 0)],
)
def test_a_decoder_pools_as_its_modules_say(weigh, tmp_path, pooling, row):
    model = tiny_model("qwen3", tie_word_embeddings=True).model
    source = add_modules(save(model, tmp_path / "m"), "Normalize", **pooling)
    ours = llama_cpp.pooled(convert(weigh, source, tmp_path), IDS)
    np.testing.assert_allclose(ours, states_of(model, IDS)[row], atol=1e-4)
    weigh.run("quantize", source, "--to", "int8", "-o", tmp_path / "q")
    for name in ("modules.json", "1_Pooling/config.json"):
        assert (tmp_path / "q" / name).read_text() == (source / name).read_text()


@pytest.mark.parametrize(
    ("kinds", "pooling", "cause"),
    [(["LSTM"], {"pooling_mode": "mean"}, "LSTM"), ([], {"pooling_mode_max_tokens": True}, "max_tokens")],
)
def test_what_llama_cpp_cannot_pool_is_refused(weigh, tmp_path, kinds, pooling, cause):
    source = add_modules(save(tiny_encoder("bert"), tmp_path / "m"), *kinds, **pooling)
    assert cause in weigh.error("quantize", source, "--to", "F16", "-o", tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("modernbert", {"layer_types": None, "global_attn_every_n_layers": 0}),
        ("modernbert", {"rope_parameters": {"sliding_attention": {"rope_type": "linear"}}}),
        ("modernbert", {"auto_map": {"AutoModel": "own.Model"}}),
        ("roberta", {"pad_token_id": 2**64 - 1}),
    ],
)
def test_settings_that_llama_cpp_would_pass_over_are_refused(weigh, tmp_path, model_type, changes):
    config = save(tiny_encoder(model_type), tmp_path / "m") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    weigh.error("quantize", tmp_path / "m", "--to", "F16", "-o", tmp_path / "m.gguf")


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenize_chinese_chars": False},
        {"word_tokenizer_type": "mecab"},
        {"tokenizer_class": "OwnTokenizer"},
    ],
)
def test_another_word_splitter_is_refused(weigh, download, tmp_path, settings):
    for name in ("config.json", "vocab.txt", "model.safetensors"):
        (tmp_path / name).symlink_to(download("sentence-transformers/all-MiniLM-L6-v2") / name)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert next(iter(settings)) in weigh.error("quantize", tmp_path, "--to", "F16", "-o", tmp_path / "m.gguf")


def test_modules_come_along_from_a_server_without_a_listing(weigh, tmp_path):
    source = add_modules(
        save(tiny_model("qwen3", tie_word_embeddings=True).model, tmp_path / "m"),
        pooling_mode="cls",
        include_prompt=False,
    )
    (source / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    with MockHub({"acme/m": source}) as hub:
        address = f"{hub.url.replace('127.0.0.1', 'localhost')}/acme/m/resolve/main/model.safetensors"
        weigh.run("quantize", address, "--to", "int8", "-o", tmp_path / "q")
        report = weigh.json("quantize", address, "--to", "F16", "-o", tmp_path / "m.gguf", *APPROXIMATE)
    assert (tmp_path / "q/1_Pooling/config.json").read_text() == (
        source / "1_Pooling/config.json"
    ).read_text()
    assert weigh.json("inspect", tmp_path / "m.gguf", "--metadata")["metadata"]["qwen3.pooling_type"] == 2
    assert "prompt out of" in str(report["warnings"]) and "lower case" in str(report["warnings"])


def test_a_decoders_one_score_comes_as_its_sigmoid(weigh, tmp_path):
    config = tiny_model("qwen3", num_labels=1, pad_token_id=0).config
    model = AutoModelForSequenceClassification.from_config(config).eval()
    model.score.weight.data.normal_(0, 0.2)
    ours = llama_cpp.pooled(convert(weigh, save(model, tmp_path / "m"), tmp_path), IDS)
    assert ours[0] == pytest.approx(model(torch.tensor([IDS])).logits.sigmoid().item(), abs=1e-4)


def test_a_qwen_reranker_scores_by_its_answer(weigh, tmp_path):
    model = tiny_model("qwen3", max_position_embeddings=512)
    source = save(model, tmp_path / "Qwen3-Reranker-tiny")
    (source / "added_tokens.json").write_text('{"yes": 270, "no": 271}')
    ours = llama_cpp.pooled(convert(weigh, source, tmp_path), IDS)
    np.testing.assert_allclose(
        ours, model(torch.tensor([IDS])).logits[0, -1, 270:272].softmax(0).detach(), atol=1e-4
    )


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/xlm-roberta-base"])
def test_a_real_embedder(weigh, download, tmp_path, name):
    source = download(name)
    file = convert(weigh, source, tmp_path, "F16")
    tokenizer, model = AutoTokenizer.from_pretrained(source), AutoModel.from_pretrained(source)
    (command,) = weigh.json("fit", file, "--vram", 8)["commands"][-1:]
    with llama_cpp.serving(command.replace(command.split()[2], str(file))) as ask:
        for text in TEXTS:
            ids = tokenizer(text).input_ids
            assert ask("tokenize", {"content": text, "add_special": True})["tokens"] == ids
            vector = np.array(ask("v1/embeddings", {"input": text})["data"][0]["embedding"])
            assert cosine(vector, states_of(model, ids).mean(axis=0)) > 0.9999


def test_a_word_list_gives_the_same_tokens(weigh, download, tmp_path):
    source = download("sentence-transformers/all-MiniLM-L6-v2")
    for name in ("config.json", "vocab.txt", "model.safetensors"):
        (tmp_path / name).symlink_to(source / name)
    text = " ".join(TEXTS) + " [MASK]"
    expected = AutoTokenizer.from_pretrained(source)(text).input_ids
    assert llama_cpp.token_ids(convert(weigh, tmp_path, tmp_path, "F16"), text) == expected


def test_a_real_reranker(weigh, download, tmp_path):
    source = download("cross-encoder/ms-marco-MiniLM-L6-v2")
    assert "second text" in weigh.error(
        "quantize", source, "--to", "Q8_0", "-o", tmp_path / "m.gguf", status=2
    )
    ours = reranked(weigh, convert(weigh, source, tmp_path, "Q8_0", *APPROXIMATE))
    model = AutoModelForSequenceClassification.from_pretrained(source)
    inputs = AutoTokenizer.from_pretrained(source)([QUERY] * 4, DOCUMENTS, padding=True, return_tensors="pt")
    expected = model(**inputs).logits[:, 0].detach().numpy()
    assert list(ours.argsort()) == list(expected.argsort())
    # The scores span 20. With llama.cpp's one mark on every token, the best falls by 11.
    np.testing.assert_allclose(ours, expected, atol=2.5)


def test_eval_and_pick_measure_vectors(weigh, download, tmp_path):
    source = download("sentence-transformers/all-MiniLM-L6-v2")
    # Each line is a passage of its own.
    lines = [f"{DOCUMENTS[i % 4]} {TEXTS[0]} Entry {i**3}.".ljust(240, "-")[:240] for i in range(36)]
    (tmp_path / "text.txt").write_text(" ".join(lines))
    files = [convert(weigh, source, tmp_path, target) for target in ("Q8_0", "Q2_K")]
    report = weigh.json(
        "eval",
        source,
        *files,
        "--text",
        tmp_path / "text.txt",
        "--min-cosine",
        0.999,
        "--min-agreement",
        0,
        status=1,
    )
    assert [candidate["passes"] for candidate in report["candidates"]] == [True, False]
    tokenizer, model = AutoTokenizer.from_pretrained(source), AutoModel.from_pretrained(source)
    expected = [
        cosine(llama_cpp.pooled(files[1], ids), states_of(model, ids).mean(axis=0))
        for ids in tokenizer(lines).input_ids
    ]
    assert report["candidates"][1]["likeness"]["cosine"]["mean"] == pytest.approx(np.mean(expected), abs=2e-3)

    picked = weigh.json(
        "pick",
        source,
        "--vram",
        8,
        "--tokens",
        "3k",
        "--to",
        "Q2_K,Q5_K_M,Q6_K,Q8_0",
        "-o",
        tmp_path / "picked.gguf",
    )
    assert "--embeddings" in picked["command"]
    (chosen,) = [candidate for candidate in picked["candidates"] if candidate["source"] == picked["chosen"]]
    assert chosen["likeness"]["cosine"]["mean"] >= 0.99 and chosen["likeness"]["agreement"]["mean"] >= 0.9
    assert chosen["bytes"] < files[0].stat().st_size


def test_eval_tells_a_wrecked_reranker(weigh, tmp_path):
    model = tiny_encoder("roberta", AutoModelForSequenceClassification, num_labels=1)
    good = convert(weigh, save(model, tmp_path / "m"), tmp_path, "F16")
    model.classifier.out_proj.weight.data.neg_()
    bad = convert(weigh, save(model, tmp_path / "turned"), tmp_path)
    report = weigh.json("eval", tmp_path / "m", good, bad, "--tokens", "4k", status=1)
    same, turned = (candidate["likeness"]["agreement"]["mean"] for candidate in report["candidates"])
    assert same == 1 and turned < 0.05


def test_eval_measures_a_bert_reranker_against_the_original(weigh, download, tmp_path):
    source = download("cross-encoder/ms-marco-MiniLM-L6-v2")
    file = convert(weigh, source, tmp_path, "F16", *APPROXIMATE)
    # Each line is a passage of its own, and eval takes the query from the middle of every eighth.
    words = re.findall(r"[a-z]{3,}", " ".join([*DOCUMENTS, TEXTS[0]]))
    choose = random.Random(0).choice
    lines = [" ".join(choose(words)[:7].ljust(7, "s") for _ in range(30)) + "." for _ in range(32)]
    (tmp_path / "text.txt").write_text(" ".join(lines))
    report = weigh.json("eval", source, file, source, "--text", tmp_path / "text.txt", status=(0, 1))
    altered, itself = (candidate["likeness"]["agreement"]["mean"] for candidate in report["candidates"])

    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModelForSequenceClassification.from_pretrained(source)
    agreements = []
    with llama_cpp.serving(f"llama-server -m {file} -t 1 --reranking") as ask:
        for documents in itertools.batched(lines, 8):
            query = " ".join(documents[0].split()[11:17])
            results = ask("rerank", {"query": query, "documents": documents})["results"]
            ours = {result["index"]: result["relevance_score"] for result in results}
            theirs = model(**tokenizer([query] * 8, documents, padding=True, return_tensors="pt")).logits
            pairs = itertools.combinations(range(8), 2)
            agreements += [(ours[i] > ours[k]) == bool(theirs[i] > theirs[k]) for i, k in pairs]
    assert itself == 1 and altered < 1
    assert altered == pytest.approx(np.mean(agreements), abs=0.01)
