"""What publish and eval write for others to read holds nothing private."""

import shlex

from huggingface_hub.utils import filter_repo_objects

from checkpoints import write_tiny_model
from mock_hub import MockHub

SHORT = ["--tokens", 256, "--window", 32]
TEXT = " ".join(f"word {number} of the text." for number in range(200))


def test_a_published_folder_and_its_upload_hold_nothing_private(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "private" / "tiny")
    (model / "LICENSE [*]").write_text("The terms.")
    data, out = tmp_path / "data", tmp_path / "out"
    data.mkdir()
    (data / "t.txt").write_text(TEXT)
    weigh.run("calibrate", model, "--text", data / "t.txt", "--effort", "fast", "-o", data / "im.gguf")
    (out / "old").mkdir(parents=True)
    mine = {".env", "train.jsonl", "mine.gguf", "LICENSE *", "old/README.md"}
    for name in mine:
        (out / name).write_text("mine")
    with MockHub({"me/data": data}) as hub:
        signed = hub.cdn_url.replace("://", "://me:SECRET@") + "/files/me/data/{}?sig=SECRET/SECRET"
        texts = ["--text", signed.format("t.txt"), "--text", "named=" + signed.format("t.txt")]
        options = ["--to", "Q8_0", "--imatrix", signed.format("im.gguf"), "--html", tmp_path / "page.html"]
        report = weigh.json("publish", model, "-o", out, *texts, *options, *SHORT)
    assert "--text t.txt --text named=t.txt" in (out / "README.md").read_text()
    assert "SECRET" not in str(report)

    patterns = [word.removeprefix("--include=") for word in shlex.split(report["upload_command"])[5:]]
    names = {str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()}
    uploaded = set(filter_repo_objects(names, allow_patterns=patterns))
    assert uploaded == {name for name in names - mine if not name.startswith(".")}
    assert {"README.md", "tiny-Q8_0.gguf", "LICENSE [*]"} <= uploaded
    for path in [tmp_path / "page.html", *(out / name for name in names)]:
        assert b"SECRET" not in path.read_bytes() and tmp_path.name.encode() not in path.read_bytes(), path


def test_a_warning_on_a_page_names_no_folder_of_a_text(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "tiny", num_hidden_layers=1)
    text = tmp_path / "my hidden files" / "hidden too" / "notes.txt"
    text.parent.mkdir(parents=True)
    text.write_text(TEXT)
    texts = ["--text", text, "--text", f"near={text.relative_to(tmp_path)}", "--field", "none"]
    weigh.run("eval", model, model, *texts, "--tokens", 64, "-c", 32, "--html", "page.html", cwd=tmp_path)
    page = (tmp_path / "page.html").read_text()
    assert '"notes.txt is plain text' in page and "hidden files" not in page and "hidden too" not in page
