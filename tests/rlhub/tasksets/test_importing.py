import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhub.packages.frameworks import CLASSIC, GYMNASIUM, INSPECT
from rlhub.tasksets.importing import import_tasks
from rlhub.tasksets.rows import InvalidTasks
from rlhub.tasksets.shaping import parse_columns

CLEAN = b'{"question": "1+1", "answer": "2"}\n{"question": "caf\xc3\xa9", "answer": "3"}\n'
TABLE = "question,answer\n1+1,2\ncafé,3\n".encode()
TASKS = [{"question": "1+1", "answer": "2"}, {"question": "café", "answer": "3"}]


def read(content, filename="", columns=(), framework=CLASSIC):
    options = {"framework": framework, "filename": filename, "columns": parse_columns(columns)}
    return list(map(json.loads, import_tasks(io.BytesIO(content), **options)))


def as_parquet(rows, **options):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO(), **options)
    return file.getvalue()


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
        b"\xef\xbb\xbf" + json.dumps(TASKS, indent=2).encode(),
        json.dumps({"version": 2, "data": TASKS, "note": "x"}, indent=1).encode(),
        "\n".join(json.dumps(task, indent=1) for task in TASKS).encode(),
        TABLE,
        b"\xef\xbb\xbf" + TABLE.replace(b"\n", b"\r\n").replace(b",", b";"),
        TABLE.replace(b",", b"\t").replace(b"question", b" Question"),
        TABLE.replace(b",", b", "),
        b"sep=,\nMy questions, 2026\n\n" + TABLE.replace(b"\n", b",,\n,,,\n"),
        b"Question\n" + TABLE,
        b",question,answer\n0,1+1,2\n,question,answer\n1,caf\xc3\xa9,3",
        pytest.param(as_parquet(TASKS), id="parquet"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_tasks(content):
    assert read(content) == TASKS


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
    with pytest.raises(InvalidTasks, match=f"^Line 4 .*{words}") as refusal:
        read(CLEAN + b"\n" + line)
    assert "secret" not in str(refusal.value)


def test_a_file_with_no_tasks_is_refused():
    with pytest.raises(InvalidTasks, match="no tasks"):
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
        with pytest.raises(InvalidTasks, match='Line 1 has no "seed"'):
            stored(b'{"seed": %s}' % seed)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TABLE + b'"two\nlines",1\nsecret,1,2', "Line 6 has a cell that the header"),
        (TABLE + b"secret", "Line 4 has fewer cells"),
        (TABLE + b'"secret,1\nmore,2', "Line 4 starts a row that is not CSV"),
        (TABLE + b",secret", 'Line 4 has no "question"'),
        (b"problem,answer\nsecret,1", "--column question=NAME"),
        (b"question,Question\nsecret,b", "Line 2 has a field twice"),
        (b"question,info\na,secret", 'Line 2 has an "info" that is not JSON'),
        (b'[\n{"question": "a"},\n\n{"answer": "secret"}]', 'Line 4 has no "question"'),
        (b'[\n{"question": "a"},\n{"question":\n secret}]', "Line 3 is not valid JSON.*line 4"),
        (b'[\n{"question": "secret"}', "Line 2 does not end"),
        (b'{\n"train": [{"question": "a"}], "test": [{"question": "secret"}]}', "one list"),
        (as_parquet([*TASKS, {"question": None, "answer": "secret"}]), 'Row 3 has no "question"'),
        (as_parquet([{"question": "a", "answer": b"secret"}]), "Row 1 .* bytes"),
        (as_parquet(TASKS)[:-9], "cannot be read as Parquet"),
        (as_parquet([{"question": "a"}] * 100_001), "100,000 rows"),
        (b"PK\3\4secret", "save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_of_any_format_is_named_and_not_quoted(content, words):
    with pytest.raises(InvalidTasks, match=words) as refusal:
        read(content)
    assert "secret" not in str(refusal.value)


def test_columns_are_mapped_to_fields():
    flags = ["question=problem", "answer=Key.truth", "info.level=hardness"]
    row = {"Problem": "1+1", "key": {"truth": "2"}, "hardness": 3, "answer": "long-winded"}
    for content in (json.dumps(row).encode(), as_parquet([row])):
        [task] = read(content, columns=flags)
        assert (task["question"], task["answer"], task["info"]) == ("1+1", "2", {"level": 3})
    assert read(b"Title\nq;a\n1+1;007", columns=["question=Q", "answer=a"]) == [
        {"question": "1+1", "answer": "007"}
    ]
    with pytest.raises(InvalidTasks, match="Line 1 has no column 'missing'"):
        read(CLEAN, columns=["answer=missing"])


def test_cells_become_seeds_messages_and_objects():
    assert read(b"Seed,id\n7,\n8.0, A-v0", framework=GYMNASIUM) == [
        {"seed": 7},
        {"seed": 8, "id": "A-v0"},
    ]
    [task] = read(b'prompt,info\n"[{""role"": ""user""}]","{""a"": 1}"')
    assert task == {"prompt": [{"role": "user"}], "info": {"a": 1}}


_cells = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"))
_rows = st.fixed_dictionaries({"question": _cells.filter(str.strip), "answer": _cells})


@given(st.lists(_rows, min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_table_comes_back_unchanged(rows, separator):
    writer = csv.DictWriter(text := io.StringIO(), ["question", "answer"], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert read(text.getvalue().encode(), "tasks.csv") == rows


@given(st.binary(max_size=40) | st.text('[]{}",:\n 1question').map(str.encode))
def test_any_bytes_give_tasks_or_a_refusal(content):
    for filename in ("a.csv", "a.json", "a.jsonl"):
        try:
            assert all("question" in task for task in read(content, filename))
        except InvalidTasks as refusal:
            assert "\n" not in str(refusal)


def test_a_small_parquet_file_that_unpacks_to_a_huge_one_is_refused():
    copies = pyarrow.DictionaryArray.from_arrays([0] * 1500, ["x" * (1 << 20)])
    table = pyarrow.table(
        {"question": ["a"], "more": pyarrow.ListArray.from_arrays([0, 1500], copies)}
    )
    pyarrow.parquet.write_table(
        table, file := io.BytesIO(), store_schema=False, dictionary_pagesize_limit=1 << 22
    )
    with pytest.raises(InvalidTasks, match="1024 MiB of memory"):
        read(file.getvalue())


def test_json_lines_under_any_name_are_not_taken_for_a_wrapped_list():
    tasks = [{"question": "a", "test": [{"input": 1}]}, {"question": "b", "test": []}]
    for some in (tasks, tasks[:1]):
        assert read("\n".join(map(json.dumps, some)).encode(), "tasks.json") == some


def test_inspects_samples_are_taken_in_its_own_words():
    messages = [{"role": "user", "content": "Hi"}]
    line = json.dumps({"input": messages, "target": ["a", "b"]}).encode()
    assert read(line, framework=INSPECT) == [{"prompt": messages, "answer": ["a", "b"]}]
    table = b'Input,Target,choices\nWhich?,B,"[""x"", ""y""]"\n'
    assert read(table, "t.csv", framework=INSPECT) == [
        {"question": "Which?", "answer": "B", "choices": ["x", "y"]}
    ]
    with pytest.raises(InvalidTasks, match='"choices" that is not JSON'):
        read(b"input,target,choices\nWhich?,B,x or y\n", "t.csv", framework=INSPECT)
