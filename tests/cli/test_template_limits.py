"""A chat template is a program from an untrusted file. One that goes wild ends in an error."""

import pytest

from chat_templates import STYLES
from checkpoints import write_tiny_model


def loops(count, depth, body=""):
    return f"{{% for a in range({count}) %}}" * depth + body + "{% endfor %}" * depth


@pytest.mark.parametrize(
    ("piece", "cause"),
    [
        (loops(9999, 3), "it runs too long"),
        # Which is too much only for all the chats together.
        (loops(400, 2), "it runs too long"),
        ("{% set n = namespace(s='ab') %}" + loops(99, 1, "{% set n.s = n.s ~ n.s %}"), "MiB of memory"),
        ("{{ range(99999999999) | length }}", "MiB of memory"),
        ("{{ 'a' * 999999 }}", "bytes of a chat"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "levels deep"),
        # llama.cpp overflows its stack.
        ("{{ 1" + " + 1" * 200_000 + " }}", "ends its process with signal"),
        ("{{ messages | sparkle }}", "cannot run it"),
        ("{{ pad_token }}", "a special token"),
    ],
    ids=["endless", "slow", "doubling", "range", "long", "recursion", "crash", "unknown", "token"],
)
def test_a_wild_template_is_stopped(weigh, tmp_path, piece, cause):
    source = write_tiny_model(tmp_path / "m")
    (source / "chat_template.jinja").write_text(piece + STYLES["chatml"])
    assert cause in weigh.error("quantize", source, "--to", "Q8_0", "--ollama", cwd=tmp_path, status=2)
