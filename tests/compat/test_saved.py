"""The recipes and the imatrix in saved/ still work. Each is named after the commit that wrote it."""

import json
import shutil
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("name", ["b107d11-gguf", "b107d11-mlx", "426cfda-gguf"])
def test_a_recipe_gives_its_types(ask, tmp_path, name):
    recipe = shutil.copy(SAVED / f"{name}.json", tmp_path / "old.json")
    wanted = json.loads(recipe.read_text())["tensors"]
    (output,) = ask("quantize tiny --recipe old.json --allow uncalibrated -o out/ --save-recipe new.json")[
        "outputs"
    ]
    assert json.loads((tmp_path / "new.json").read_text())["tensors"] == wanted
    assert ask(f"check {output['path']} --data")["ok"]


def test_an_imatrix_steers_the_rounding(ask, tmp_path):
    shutil.copy(SAVED / "b107d11-imatrix.gguf", tmp_path / "imatrix.gguf")
    plain = ask("quantize tiny --to Q4_0 -o plain.gguf")
    steered = ask("quantize tiny --to Q4_0 -o steered.gguf --imatrix imatrix.gguf")
    assert set(steered["warnings"]) <= set(plain["warnings"])
    tensors = ask("diff plain.gguf steered.gguf --data", status=1)["tensors"]
    changed = [tensor for tensor in tensors if "values" in tensor["changes"] and "blk." in tensor["name"]]
    assert len(changed) == 2 * 7  # every matrix of both layers
