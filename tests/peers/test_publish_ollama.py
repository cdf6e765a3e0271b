"""A card advises Ollama only as far as --ollama would."""

import pytest
from tiny_models import save, tiny_model

from chat_templates import STYLES


@pytest.mark.parametrize(
    ("case", "start", "has_template", "needs_newer"),
    [("qwen2", "{{ messages | length }}", False, False), ("deepseek-v2", "", True, True)],
)
def test_the_cards_advice(weigh, tmp_path, case, start, has_template, needs_newer):
    source, out = save(tiny_model(case), tmp_path / "m"), tmp_path / "out"
    (source / "chat_template.jinja").write_text(start + STYLES["chatml"])
    weigh.run("publish", source, "-o", out, "--to", "Q8_0", "--repo", "me/m", "--tokens", 256, "--window", 64)
    card = (out / "README.md").read_text()
    assert ("ollama run" in card, (out / "template").exists()) == (has_template, has_template)
    assert ("0.30 or later" in card) == needs_newer
