"""weigh's Jinja gives exactly what transformers' gives, or refuses. Its result is read from a Modelfile."""

# ruff: noqa: SIM905

import random
import re

import pytest
from transformers import AutoTokenizer

from chat_templates import STYLES
from checkpoints import write_tiny_model

VALUES = r"""0 1 2 -3 7 1.5 -0.0 1e3 0.00001 99999999999999999 true none nothing '' 'a' 'Ab' '12' 'a,b,,c'
'_a\x20b-c\n' '\u00fcber' "it's" '\u00a0x\v' '%s' '%d%%' '{}' '{0}{{' 'role' 'items' '\101\a'
[] [1,2] ['b','A']
(1,) ('a','b') {} {'b':1,'A':[2]} {'A':[2],'b':1} {2:0,1:0} messages messages[0] range(3) ([0,1]|select)
{'a':1}.items() namespace(a=1)""".split()
FILTERS = """trim lower upper title capitalize replace default format tojson string int float items
dictsort list length first last reverse join map select reject selectattr safe sort split""".split()
METHODS = """strip lstrip rstrip lower title capitalize replace format split join find startswith endswith
get keys items values trim""".split()
TESTS = """defined none boolean integer float string mapping number true iterable sequence callable odd
eq sameas in ne""".split()
KEYWORDS = ["", "", "", "", "attribute=", "maxsplit=", "indent=", "boolean=", "d=", "ensure_ascii="]
OPERATORS = "+ - * / // % ** ~ == != < >= in and or".split()
STATEMENTS = [
    "{% for x in @ %}{{ x }}{{ loop.revindex }}{% else %}-{% endfor %}",
    "{% for x in @ %}{% break %}{% else %}-{% endfor %}",
    "{% for x, y in [@] %}{{ y }}{{ loop.depth }}{% endfor %}",
    "{% set x, y = @ %}{{ y }}",
    "{% set x = @ %}{{ x | list }}{{ x | list }}",
    "{% macro f(a, b=a) %}{{ b }}{{ x }}{% endmacro %}{% for x in [1] %}{{ f(@) }}{{ f(1, @) }}{% endfor %}",
    "{% set y %}{% set x = @ %}{% endset %}{{ x }}",
    "{% set n = namespace(a=1) %}{% for x in [1, 2] if n.a %}{% set n.a = @ %}{{ x }}{% endfor %}",
    "\n\v {% raw %}\n{{ a }} {% endraw %}\r\u00a0{{- @ -}}\u3000\n{# #}\n",
]


def expression(draw, depth):
    if depth == 0:
        return draw.choice(VALUES)
    first, second = f"({expression(draw, depth - 1)})", draw.choice(VALUES)
    arguments = [draw.choice([*VALUES, "'eq'", "'upper'"]) for _ in range(draw.choice([0, 0, 0, 1, 1, 2]))]
    call = ", ".join(arguments[:-1] + [draw.choice(KEYWORDS) + last for last in arguments[-1:]])
    return draw.choice([
        *[f"{first} | {draw.choice(FILTERS)}({call})"] * 3, *[f"{first}.{draw.choice(METHODS)}({call})"] * 2,
        *[f"{first} {draw.choice(OPERATORS)} {second}"] * 2, f"{first} is {draw.choice(TESTS)}({call})",
        f"{first}[{second}]", f"{first}[{second}:]", f"-{first}",
        f"{first}.{draw.choice(METHODS)} is defined", f"1 if {first} else 2", f"{first} | list",
    ])  # fmt: skip


@pytest.fixture
def both(weigh, tmp_path):
    """Gives what transformers and weigh make of a piece of Jinja, with None for a refusal."""
    source = write_tiny_model(tmp_path / "m")
    tokenizer = AutoTokenizer.from_pretrained(source)
    gguf, jinja = tmp_path / "m.gguf", tmp_path / "t.jinja"
    weigh.run("quantize", source, "--to", "Q8_0", "-o", gguf)
    start = "{% set all = messages %}{% set messages = [{'role': 'user'}] %}\"<<"

    def ours(text):
        jinja.write_bytes(text.encode())
        command = ["edit", gguf, "--chat-template", jinja, "--ollama", "--force"]
        if weigh.run(*command, status=(0, 2, 3)).returncode != 0:
            return None
        escaped = re.search(r"\\x22<<(.*?)>>\\x22", gguf.with_suffix(".Modelfile").read_text())[1]
        return escaped.encode().decode("unicode_escape").encode("latin-1").decode()

    def theirs(text):
        try:
            whole = tokenizer.apply_chat_template([{"role": "user"}], chat_template=text, tokenize=False)
        except Exception:
            return None
        return whole[3 : whole.rindex('>>"')]

    def render(piece, skips_errors=False):
        text = f'{start}{piece}>>"{{% set messages = all %}}{STYLES["chatml"]}'
        right = theirs(text)
        return right, None if skips_errors and right is None else ours(text)

    return render


def drawn(seed):
    draw = random.Random(seed)
    frame = draw.choice(STATEMENTS) if seed % 5 == 0 else "{{ @ }}"
    return re.sub("@", lambda _: expression(draw, draw.choice([1, 1, 2]) - (seed % 5 == 0)), frame)


def test_random_expressions_are_right_or_refused(both):
    # Most are errors in Jinja too, and a few of those are enough.
    pieces = [(drawn(seed), seed % 4 > 0) for seed in range(500)]
    # A huge count would keep Jinja busy.
    results = {
        piece: both(piece, skips) for piece, skips in pieces if not re.search(r"\*.*9{9}|9{9}.*\*", piece)
    }
    assert {piece: pair for piece, pair in results.items() if pair[1] not in (None, pair[0])} == {}
    assert sum(ours is not None for _, ours in results.values()) > 100


@pytest.mark.parametrize(
    "piece",
    [
        "{{ ('a' * 900000).strip('b' * 900000 ~ 'a') }}",
        "{{ 'a' * 400000 ~ 'b' in 'a' * 900000 }}",
        "{{ range(99999) | select('in', range(99999) | list) | list | length }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in range(19999) %}{% endfor %}",  # which is too much only for all the chats together
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    ],
)
def test_the_work_is_bounded(weigh, tmp_path, piece):
    source = write_tiny_model(tmp_path / "m")
    (source / "chat_template.jinja").write_text(piece + STYLES["chatml"])
    error = weigh.error("quantize", source, "--to", "Q8_0", "--ollama", cwd=tmp_path, status=2)
    assert re.search("runs too long|too deeply", error)
