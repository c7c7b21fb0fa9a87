import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.tasksets.importing import import_tasks
from registry.errors import Refusal
from rlhub.packages.frameworks import CLASSIC, GYMNASIUM

CLEAN = b'{"question": "1+1", "answer": "2"}\n{"question": "caf\xc3\xa9", "answer": "3"}\n'


def read(content):
    return [json.loads(line) for line in list(import_tasks(io.BytesIO(content), framework=CLASSIC))]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\n" + CLEAN.replace(b"\n", b" \n\t\n"),
        CLEAN.rstrip(),
        CLEAN.replace(b'"question"', b'"Question"').replace(b'"answer"', b'" ANSWER"'),
        CLEAN.replace(b"}", b', "info": null}'),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_tasks(content):
    assert read(content) == [
        {"question": "1+1", "answer": "2"},
        {"question": "café", "answer": "3"},
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"question,answer", "not valid JSON"),
        (b'["secret"]', "not a task"),
        (b'{"answer": "secret"}', 'no "question"'),
        (b'{"question": " "}', 'no "question"'),
        (b'{"question": "secret", "Question": "b"}', "a field twice"),
        (b'{"question": "secret", "answer": NaN}', "NaN"),
        (b'{"question": "secret", "answer": 1e999}', "infinite"),
        (b'{"question": "secret", "info": 3}', "not an object"),
        (b'{"question": "secret\\ud800"}', "surrogate"),
        (b'{"question": "caf\xe9"}', "UTF-8"),
        (b'{"question": ' + b"[" * 40 + b"]" * 40 + b"}", "nested"),
        (b"[" * 100_000, "nested"),
        (b'{"question": "' + b"x" * (1 << 20) + b'"}', "over 1 MiB"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_a_bad_line_is_named_and_not_quoted(line, words):
    with pytest.raises(Refusal, match=f"^Line 4 .*{words}") as refusal:
        read(CLEAN + b"\n" + line)
    assert "secret" not in str(refusal.value)


def test_a_file_with_no_tasks_is_refused():
    with pytest.raises(Refusal, match="no tasks"):
        read(b"\n\n")


_values = st.recursive(
    st.text() | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
_tasks = st.fixed_dictionaries({"question": st.text().filter(str.strip), "answer": _values})


@given(st.lists(_tasks, min_size=1, max_size=4), st.booleans())
def test_any_tasks_come_back_unchanged(tasks, escaped):
    content = "\n".join(json.dumps(task, ensure_ascii=escaped) for task in tasks).encode()
    stored = b"".join(list(import_tasks(io.BytesIO(content), framework=CLASSIC)))
    assert [json.loads(line) for line in stored.splitlines()] == tasks


def test_a_seeded_environments_tasks_need_a_seed():
    def stored(content):
        return list(import_tasks(io.BytesIO(content), framework=GYMNASIUM))

    assert stored(b'{"Seed": 7, "id": null}') == [b'{"seed":7}\n']
    for seed in (b'"7"', b"-1", b"1.5", b"true"):
        with pytest.raises(Refusal, match='Line 1 has no "seed"'):
            stored(b'{"seed": %s}' % seed)
