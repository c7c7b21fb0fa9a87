import json
from contextlib import suppress
from dataclasses import replace

import pytest

from rlhub.errors import RlhubError
from rlhub.training.batches import Group
from rlhub.training.checkpoints import Checkpoint

SETTINGS = {"--seed": 0, "--model": None, "--arg": "sha256:1"}
RUN = Checkpoint("acme/sums@1.0", "f1", SETTINGS, [[Group(1, [0.1, None], ["It broke."])]])
FORMAT_1 = {
    "kind": "rlhub dry-run",
    "format": 1,
    "digest": "sha256:bf0ff3b109e136d001ed8e78e4fea0354895b5401a21766213aaf12e578a1624",
    "run": {
        "environment": "acme/sums@1.0",
        "fingerprint": "f1",
        "settings": {"--seed": 0, "--model": None, "--arg": "sha256:1"},
        "steps": [[{"task": 1, "rewards": [0.1, None], "errors": ["It broke."]}]],
    },
}


@pytest.fixture
def path(tmp_path):
    RUN.write(tmp_path / "run.json")
    return tmp_path / "run.json"


def test_a_checkpoint_of_the_first_format_opens_whole(path):
    assert Checkpoint.read(path) == RUN
    path.write_text(json.dumps(FORMAT_1))
    assert Checkpoint.read(path) == RUN


def test_no_cut_or_changed_byte_gives_another_run(path):
    whole = path.read_bytes().strip()
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(RlhubError, match="is damaged"):
            Checkpoint.read(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(RlhubError):
            assert Checkpoint.read(path) == RUN


@pytest.mark.parametrize("content", [b"[]", b"{}", b"7", b"\xff\xfe\x00", b"[" * 9999])
def test_another_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(RlhubError, match="no checkpoint of a dry run"):
        Checkpoint.read(path)


def test_a_later_format_asks_for_an_upgrade(path):
    path.write_text(json.dumps({"kind": "rlhub dry-run", "format": 2}))
    with pytest.raises(RlhubError, match="format 2, and this rlhub reads 1: upgrade"):
        Checkpoint.read(path)


def test_a_write_that_fails_leaves_the_last_checkpoint(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        replace(RUN, steps=[]).write(path)
    assert (Checkpoint.read(path), list(path.parent.iterdir())) == (RUN, [path])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"environment": "acme/sums@2.0", "fingerprint": "f2"}, "sums@1.0, not acme/sums@2.0"),
        ({"fingerprint": "f2"}, "before its files changed"),
        ({"settings": {**SETTINGS, "--seed": 1, "--model": "m"}}, "with --seed 0, no --model:"),
        ({"settings": {**SETTINGS, "--arg": None}}, "with another --arg:"),
    ],
)
def test_another_run_is_told_what_differs(path, change, words):
    with pytest.raises(RlhubError, match=words):
        RUN.require_same_run(replace(RUN, **change), path)
