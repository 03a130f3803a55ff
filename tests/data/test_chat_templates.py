"""Chat templates, against Transformers and so against Jinja."""

import json
import os
import random
from pathlib import Path

import pytest
from data_support import Rejected, write_json
from text_support import ODDITIES, SENTENCES, trained

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
SCHEMA = {
    "zone": {"type": "string", "description": "<b>Köln</b> & 'more'", "enum": ["a", "b"]},
    "days": {"type": "array", "description": "Which", "items": {"type": "integer"}, "default": [1, 2.0]},
}
PARAMETERS = {"type": "object", "properties": SCHEMA, "required": ["zone"]}
TOOLS = [{"type": "function", "function": {"name": "tide", "description": "High\nor low", "parameters": PARAMETERS}}]
ARGUMENTS = {"zone": 'é"\t😀', "days": [1, 2.5e-7, None, True], "more": {}}
CALL = {"id": "a12345678", "type": "function", "function": {"name": "tide", "arguments": ARGUMENTS}}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


TALK = [say("user", " Who keeps it?\n"), say("assistant", "<think>\nHm.\n</think>\n\nGödel.\u00a0"), say("user", "")]
ROWS = [
    {"messages": TALK[:1]},
    {"messages": TALK[:2]},
    {"messages": [say("system", "Be brief. "), *TALK, say("assistant", SENTENCES[-1], reasoning_content="Why")]},
    {"messages": [TALK[0], TALK[0]]},
    {"messages": [say("user", [{"type": "image"}, {"type": "text", "text": "What?"}]), TALK[1]]},
    {
        "messages": [
            TALK[0],
            say("assistant", "", tool_calls=[CALL]),
            say("tool", "3", tool_call_id=CALL["id"]),
            TALK[1],
        ],
        "tools": TOOLS,
    },
    {"messages": [TALK[0], say("assistant", None, tool_calls=[CALL, CALL])], "tools": TOOLS},
]


def by_transformers(template, row, prompts=False):
    """None where it raises an error."""
    from transformers.utils.chat_template_utils import render_jinja_template

    try:
        return render_jinja_template(
            [row["messages"]], row.get("tools"), None, template, add_generation_prompt=prompts, **TOKENS
        )[0][0]
    except Exception:
        return None


def by_burnish(ask, template, row, prompts=False):
    return ask("chat", template=template, row=json.dumps(row), prompts=prompts, tokens=TOKENS)["text"]


def check(ask, template, row=ROWS[5], prompts=False):
    """Gives whether it renders."""
    expected = by_transformers(template, row, prompts)
    if expected is None:
        with pytest.raises(Rejected):
            by_burnish(ask, template, row, prompts)
    else:
        assert by_burnish(ask, template, row, prompts) == expected, template
    return expected is not None


EXPRESSIONS = r"""
1 + 2 * 3 - -4, 7 // -2, -7 % 3, 7 / 2, 1e16, 0.00001, 2.0, true + 1, -1.5 | abs, 1 < 2 <= 2 != 3, 1 == 1.0
'a' ~ 1 ~ none ~ missing ~ [1, 'b'], 'ab' * 2, [1] + [2], (1,), (), 'a' "b", {'a': {'b': 1}, 2: none, 'a': 3}
'\n\t\\\'\x41\u00e9\101', "it's", '"\x00\x7f\xa0\u200b😀', 'é' > 'z', [1, 2] < [1, 3]
0 or '' or 'c', 1 and [], not 1 in [2], 'a' not in 'cat', 'role' in messages[0], 1 if 0, 1 if 0 else 2 if 0 else 3
messages[1:][-1].role, messages[::-1][0]['role'], messages.0.role, 'añb'[1], 'añbc'[-2:0:-1], [1][5], [1, 2, 3][-9:9:2]
messages[0].missing is defined, none.a, missing | length, missing | list, missing == missing, 1 in missing
tools[0].function.parameters.properties.days.items is callable, messages[0]['items'] is defined, tools[0].get('a')
tools | tojson, messages | tojson(indent=2), messages[1] | tojson(true, sort_keys=true, separators=(',', ':'))
messages | string, {1: [], 'b': {}} | tojson(indent='\t'), '\x7f\x08' | tojson, '\x7f\x1f' | tojson(ensure_ascii=true)
('<' + '&' | safe + '"') ~ '', '<' ~ '&' | safe, '<a>' | e | e | length
' \x1ca b\u3000' | trim, 'xxaéx'.strip('xé'), ' a '.lstrip(), '\na\n'.rstrip('\n'), none | trim, 'aé'.find('é')
' a  b c '.split(), ' a  b c '.split(none, 1), 'a,,b'.split(','), 'a,b,c'.split(',', 1), 'a\r\nb\x0b\n'.splitlines()
'ab'.startswith(('x', 'a')), 'ab'.endswith('b'), 'aaa'.replace('a', 'bb', 2), 'aXa' | replace('X', '')
'ΟΔΟΣ İ' | lower, 'straße ﬁ' | upper, 'éCOLE x' | capitalize, "it's a-b_c" | title, "it's a-b_c".title()
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true, true), ', '.join(['a', 'b']), [1, none] | join('-'), 'añ' | length
messages | map(attribute='role') | unique | list, messages | map(attribute='a', default=1) | list
messages | selectattr('role', 'equalto', 'tool') | list, messages | rejectattr('content') | list | count
[0, 1, 2] | select | list, [1, 2] | reject('odd') | list, [] | select is true, 1 if [] | select else 0
['b', 'A', 'a'] | sort, [1, 3, 2] | sort(true), {'b': 1, 'A': 2} | dictsort, {'b': 1, 'a': 2} | dictsort(by='value')
{'a': 1} | items | list, {'a': 1}.items() | list, {'a': 1}.keys() | list, {'a': 1}.values() | last
missing | default, none | default(1), none | d(1, true), ' 12 ' | int, '1.9' | int, 'x' | int(7)
range(3) | list, range(5, 0, -2) | list, 6 is divisibleby 3, 1 is in [1], false is sameas false, 0 is false
'aaa'.count('aa'), [' a'] | map('trim') | first, tools | join(attribute='function.name'), [2, 1] | min, dict(b=1, a=2)
'ab' | reverse, '1.5' | float, [1, 2] | reverse | list, 2 is gt(1), bos_token, documents, strftime_now('%Y') | length
""".strip().splitlines()
KINDS = "defined none boolean integer float number string mapping iterable sequence true".split()


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_expressions(ask, expression):
    assert check(ask, f"{{{{ [{expression}] }}}}")


def test_the_kind_of_each_value(ask):
    tests = ", ".join(f"value is {kind}" for kind in KINDS)
    assert check(
        ask,
        f"{{% for value in [missing, none, true, 1, 1.0, '', [], {{}}, [] | select] %}}{{{{ {tests} }}}}{{% endfor %}}",
    )


STATEMENTS = [
    "{% for m in messages if m.content %}{{ loop.index, loop.revindex0, loop.first, loop.last, loop.length }}"
    "{{ loop.previtem.role if loop.previtem }}{{ loop.nextitem }}{% else %}none{% endfor %}{% for m in [] %}"
    "{% else %}none{% endfor %}",
    "{% set a = 1 %}{% for i in 'xy' %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}{{ i }}{% if a %}"
    "{% set a, b = 5, 6 %}{% endif %}{{ a + b }}",
    "{% set n = namespace(a=0) %}{% for i in range(9) %}{% if i is odd %}{% continue %}{% elif i > 5 %}"
    "{% break %}{% endif %}{% set n.a = n.a + i %}{% endfor %}{{ n.a }}",
    "{% for k, v in messages[0].items() %}{% for (a, b), c in [[[1, 2], 3]] %}{{ k, loop.index, a, b, c }}"
    "{% endfor %}{{ loop.index }}{% endfor %}",
    "{% macro f(n, b=n * 2, c=none) %}{{ top }}{{ b }}{{ i }}{{ f(n - 1, c=1) if n }}{% endmacro %}"
    "{% set top = 't' %}{% for i in [1] %}{{ f(2) | upper }}{% endfor %}",
    "{% set a | trim | upper %} x{{ 1 }} {% endset %}{{ a }}{% filter replace('a', 'b') %}aa{% endfilter %}"
    "{% generation %}{% set a = 1 %}g{% endgeneration %}{{ a }}",
    "{% for i in 'ab' %}{% break %}{% else %}none ended{% endfor %}",
    "a{# {{ #}b{{ '}}' }}{{ {'a': {'b': 1}} }} { x }\r\nc\rd\n\n",
]


@pytest.mark.parametrize("template", STATEMENTS, ids=range(len(STATEMENTS)))
def test_statements(ask, template):
    assert check(ask, template)


def test_white_space_around_tags(ask):
    rng = random.Random(0)
    tags = [("{%", " set a = 1 ", "%}"), ("{{", " 1 ", "}}"), ("{#", " note ", "#}")]
    for _ in range(150):
        template = ""
        for start, inner, end in rng.choices(tags, k=4):
            signs = rng.choices(["", "", "-"] + ["+"] * (start != "{{"), k=2)
            template += (
                start + signs[0] + inner + signs[1] + end + "".join(rng.choices(" \t\n\n\u00a0x", k=rng.randrange(4)))
            )
        assert check(ask, rng.choice(["", " ", "x ", "\n "]) + template)


def test_any_text_is_printed_as_python_does(ask):
    template = "{{ messages }}{{ messages | tojson }}{% for m in messages %}{{ m.content | trim | lower }}{% endfor %}"
    assert check(ask, template, {"messages": [say("user", text) for text in SENTENCES + ODDITIES]})


@pytest.mark.parametrize(
    "template, cause",
    [
        (
            "\n{{ 'a' | wordwrap }}",
            "line 2 of the chat template: it uses the filter 'wordwrap', which is not supported",
        ),
        ("{{ 'a' is upper }}", "the test 'upper'"),
        ("{{ 'a'.zfill(3) }}", "the method 'zfill'"),
        ("{{ messages.append(1) }}", "the method 'append'"),
        ("{{ lipsum() }}", "the function 'lipsum'"),
        ("{% include 'a' %}", "the tag 'include'"),
        ("{{ 'a' + 1 }}", "a text and a number"),
        ("{{ missing.role }}", "undefined"),
        ("{% if 1 %}", "'endif'"),
        ("{{ 'a }}", "no end"),
        ("{{ raise_exception('Roles must alternate') }}", 'refuses the messages, saying "Roles must alternate"'),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "too deeply"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "too deeply"),
        ("{{ 1" + " + 1" * 5000 + " }}", "too deeply"),
        ("{% if 1 %}" * 5000, "too deeply"),
        ("{{ 'a' * 9999999999999 }}", "time or memory"),
        ("{{ ('a' * 99999).replace('a', 'b' * 99999) }}", "time or memory"),
        ("{{ [[1]] | tojson(indent=9999999999) }}", "time or memory"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "time or memory"),
        *[
            (
                f"{{% set n = namespace(a='a') %}}{{% for i in range(999) %}}{{% set n.a = {grown} %}}{{% endfor %}}",
                cause,
            )
            for grown, cause in [("n.a + n.a", "time or memory"), ("[n.a]", "too deeply"), ("[n.a, n.a]", "too large")]
        ],
    ],
    ids=lambda value: value[:30],
)
def test_what_it_lacks_and_what_never_ends_is_refused_by_name(ask, template, cause):
    ask.rejects([cause], "chat", template=template, row=json.dumps(TALK))


@pytest.mark.parametrize(
    "row, cause", [("[{}]", "message 1 has no role"), ("{}", "not a list"), ("[", "not valid JSON")]
)
def test_a_row_that_is_no_conversation_is_named(ask, row, cause):
    ask.rejects(["row: ", cause], "chat", template="", row=row)


def test_the_files_give_what_apply_chat_template_does(ask):
    from transformers import PreTrainedTokenizerFast

    assert ask("chat", row="[]")["text"] is None
    template = "{{ bos_token }}{% for m in messages %}\n{{ m.content }}{{ eos_token }}\n{% endfor %}"
    template += "{{ add_generation_prompt }}"
    named = {"default": template, "tool_use": "{{ tools | tojson }}"}
    for as_files in [False, True]:
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained("BPE", None, None), chat_template=named, **TOKENS)
        tokenizer.save_pretrained(".", save_jinja_files=as_files)
        assert Path("chat_template.jinja").exists() == as_files
        for row in ROWS[2], ROWS[5]:
            expected = tokenizer.apply_chat_template(row["messages"], row.get("tools"), tokenize=False)
            assert ask("chat", row=json.dumps(row))["text"] == expected
    expected = tokenizer.apply_chat_template([TALK[0], say("user", "é")], add_generation_prompt=True, tokenize=False)
    assert ask("chat", row=json.dumps(TALK), count=1, question="é", prompts=True)["text"] == expected
    write_json("tokenizer_config.json", {"chat_template": "older", "eos_token": {"content": "!"}})
    assert ask("chat", row=json.dumps(TALK[2:]))["text"] == "!\nFalse"


@pytest.mark.skipif("BURNISH_TEST_TEMPLATES" not in os.environ, reason="it needs a folder of published templates")
def test_published_templates(ask):
    paths = sorted(Path(os.environ["BURNISH_TEST_TEMPLATES"]).glob("*.jinja"))
    rendered = [
        check(ask, path.read_text(), row, prompts) for path in paths for row in ROWS for prompts in [False, True]
    ]
    print(f"{len(paths)} templates give {sum(rendered)} texts, and refuse {rendered.count(False)} conversations")
    assert any(rendered)
