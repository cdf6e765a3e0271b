from checkpoints import write_tiny_model


def by_quant(report):
    return {option["quant"]: option for option in report["options"]}


def test_a_profile_answers_without_the_hub(weigh):
    report = weigh.json("fit", "qwen3-8b", "--gpu", "rtx4090")
    options = by_quant(report)
    assert [options[quant]["verdict"] for quant in ("F32", "BF16", "Q4_K_M")] == ["no", "yes", "yes"]
    assert round(options["Q4_K_M"]["bits_per_weight"], 2) == 4.90  # llama-quantize's figure
    assert options["Q8_0"]["kv_bytes"] == 36 * 8 * 256 * 2 * 8192
    assert report["recommended"] == "BF16"


def test_the_longest_context_is_the_last_that_fits(weigh):
    def q8(*more):
        return by_quant(weigh.json("fit", "qwen3-8b", "--vram", "12", *more))["Q8_0"]

    longest = q8()["max_context"]
    assert q8("-c", longest)["fits"]
    assert not q8("-c", longest + 1)["fits"]


def test_nothing_fitting_exits_1(weigh):
    assert "Nothing fits" in weigh.run("fit", "qwen3-8b", "--vram", "1", status=1).stdout


def test_the_envelope_table(weigh):
    report = weigh.json("fit", "--params", "27B")
    assert report["weights_only"]
    sizes = {quant: round(option["weights_bytes"] / 1e9, 1) for quant, option in by_quant(report).items()}
    assert sizes == {"BF16": 54, "fp8": 27, "int4": 13.5, "Q4_K": 15.2}
    assert "Weights only" in weigh.run("fit", "--params", "27B").stdout


def test_predicted_weights_are_the_written_ones(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "model")
    options = by_quant(weigh.json("fit", source, "--vram", "24"))
    for quant in ("BF16", "Q8_0", "Q4_K_M"):
        weigh.run("quantize", source, "--to", quant, "-o", tmp_path / "out.gguf", "--force")
        assert weigh.json(tmp_path / "out.gguf")["bytes"] == options[quant]["weights_bytes"]
