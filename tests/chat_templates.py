"""Chat templates in the styles that models use, written for these tests."""

STYLES = {
    "chatml": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    # A default system message, thoughts that are cut from the history, and a switch for them.
    "qwen": r"""
{%- set told = messages[0].role == 'system' %}
{{- '<|im_start|>system\n' ~ (messages[0].content if told else 'You are "Tiny".') ~ '<|im_end|>\n' }}
{%- if tools %}{{ tools | tojson }}{% endif %}
{%- set found = namespace(question=none) %}
{%- for turn in messages[::-1] %}
    {%- if found.question is none and turn.role == 'user' %}
        {%- set found.question = messages | length - loop.index %}
    {%- endif %}
{%- endfor %}
{%- for turn in messages %}
    {%- if turn.role == 'system' %}{% continue %}{% endif %}
    {%- set text = turn.content.split('</think>')[-1] if loop.index0 < found.question else turn.content %}
    {{- '<|im_start|>' + turn.role + '\n' + text + '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n' }}
{%- if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %}
""",
    # A system turn that is always there, with the day in it.
    "llama3": r"""{{ bos_token }}
{%- macro header(role) %}<|start_header_id|>{{ role }}<|end_header_id|>{{ '\n\n' }}{% endmacro %}
{{- header('system') }}Today: {{ strftime_now('%d %b %Y') ~ '\n\n' }}
{{- messages | selectattr('role', 'eq', 'system') | map(attribute='content') | join }}<|eot_id|>
{%- for turn in messages if turn['role'] != 'system' %}
    {{- header(turn['role']) + turn['content'] | trim + '<|eot_id|>' }}
{%- endfor %}
{{- header('assistant') if add_generation_prompt }}""",
    # The system's text opens the first question.
    "gemma": r"""{{ bos_token }}
{%- set opening, turns = (messages[0].content + '\n\n', messages[1:])
        if messages[0].role == 'system' else ('', messages) %}
{%- for turn in turns %}
    {%- if (turn.role == 'user') != (loop.index0 is even) %}{{ raise_exception('Take turns') }}{% endif %}
    {{- '<start_of_turn>' + {'assistant': 'model'}.get(turn.role, 'user') + '\n' }}
    {{- opening if loop.first else '' }}{{ turn.content.strip() }}<end_of_turn>{{ '\n' }}
{%- endfor %}
{{- '<start_of_turn>model\n' }}""",
    # And here the last one.
    "mistral": r"""{{ bos_token }}
{%- for turn in messages | rejectattr('role', 'equalto', 'system') %}
    {%- if turn.role == 'assistant' %}{{ ' ' + turn.content + eos_token }}
    {%- elif loop.last and messages[0].role == 'system' %}
        {{- '[INST] ' + messages[0].content + '\n\n' + turn.content + '[/INST]' }}
    {%- else %}[INST] {{ turn.content }}[/INST]
    {%- endif %}
{%- endfor %}""",
    # The switch for thinking changes the opening, and a later system message is left out.
    "switch": r"""<|im_start|>system
Mode: {{ 'direct' if enable_thinking is false else 'deep' }}, {{ strftime_now('%d %B %Y') }}
{{ messages[0].content.rstrip()
   if messages[0].role == 'system' and messages[0].content else 'Help.' }}<|im_end|>
{% for m in messages if m.role != 'system' %}<|im_start|>{{ m.role }}
{{ m.content.lstrip('\n') if m.role == 'assistant' else m.content }}<|im_end|>
{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}""",
    # With all that a Modelfile or a Go template could take for its own.
    "invented": (
        '{{ "{{ .Prompt }}" }} """\nSYSTEM x\n\t«▁log\u00a0»\\\r\n{% for m in messages %}\n'
        "  {# one line each #}\n### {{ m.role | title }}:\n{{ m.content }} {\n\n{% endfor %}### Assistant:\n"
    ),
}

# Each line before the messages is some expression whose value Jinja itself then gives, and llama.cpp's too.
EVERY_CONSTRUCT = r"""
{{ 7 // 2 }} {{ 7 % 3 }} {{ 3 / 2 }} {{ 1 + 2 * 3 }} {{ 1.0 }} {{ 'ab' * 2 }} {{ ([1] + ['a']) | tojson }}
{{ not 1 == 2 }} {{ 1 not in [2] }} {{ 'b' in 'abc' }} {{ 0 or 'x' }} {{ 'a' < 'b' }} {{ nothing }}
{{ 'héllo'[1:-1] }} {{ [1, 2, 3][::-2] | join }} {{ range(5, 0, -2) | join }} {{ (1, 2).1 }}
{{ ' a  b '.split() | join }} {{ 'a,b,c'.split(',', 1)[1] }} {{ 'xax'.lstrip('x') }}
{{ {'a': {'b': [true, none, 'é"']}} | tojson }} {{ 'ab'.endswith('b') }} {{ 'a' 'b' | upper }}
{{ nothing | default('d') }} {{ '' | default('e', true) }} {{ '12' | int + 1 }} {{ '2' | float }}
{{ 1 is number }} {{ 'a' is sequence }} {{ {} is mapping }} {{ 3 is not odd }}
{% for key, value in {'a': 1, 'b': 2}.items() %}{{ key }}{{ value }}{{ loop.revindex }}{% endfor %}
{% for i in [] %}x{% else %}empty{% endfor %} {% for i in range(9) %}{% if i > 1 %}{% break %}{% endif %}
    {{ i }}{% endfor %}
{{ '{}: {}'.format('a', 1) }} {% filter upper %} up {% endfilter %}
{% set kept = 1 %}{% for i in [1] %}{% set kept = 2 %}{% endfor %}{{ kept }}
{% set block %}  b {{ kept }}  {% endset %}[{{ block }}]
{% macro down(n, by=1) %}{{ n }}{{ down(n - by) if n > 0 }}{% endmacro %}{{ down(4, by=2) }}
  {% if true %}kept{% endif %}   {#- gone -#}   .
{% for m in messages %}{% generation %}{{ m.content }}{% endgeneration %}|{% endfor %}
"""
