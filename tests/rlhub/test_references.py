from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhub.errors import InvalidReference
from rlhub.references import Reference

VERSIONS = ["0.10.0", "0.9.1", "1.0", "1.1rc1", "2.0.dev1"]
RELEASES = [
    SimpleNamespace(version=version, digest=f"sha256:{number:064x}")
    for number, version in enumerate(VERSIONS)
]


@pytest.mark.parametrize(
    ("selector", "version"),
    [
        ("", "1.0"),
        ("@latest", "1.0"),
        ("@1.0.0", "1.0"),
        ("@v1", "1.0"),
        ("@<1", "0.10.0"),
        ("@>=0.9,<0.10", "0.9.1"),
        ("@1.1rc1", "1.1rc1"),
        ("@>=1.1rc1,<2", "1.1rc1"),
        ("@>1.5", "2.0.dev1"),
        (f"@sha256:{1:064x}", "0.9.1"),
        ("@3", None),
    ],
)
def test_a_selector_chooses(selector, version):
    chosen = Reference.parse(f"acme/sums{selector}").choose(RELEASES)
    assert (chosen and chosen.version) == version


@pytest.mark.parametrize("name", ["my_env", "My-Env", "my.env", "my__env"])
def test_spellings_of_a_name_are_one(name):
    assert Reference.parse(f" Acme/{name} ") == Reference("acme", "my-env")


@pytest.mark.parametrize(
    "text", ["", "sums", "a/", "/b", "a/b/c", "a/b@", "a/b@new", "a/b@sha256:1", "../b", "a/b\0"]
)
def test_malformed_references_are_refused(text):
    with pytest.raises(InvalidReference):
        Reference.parse(text)


@given(st.text() | st.from_regex(r"\A[aA]/[b._-]{1,4}(@[<>=!~,.*+v0-9a ]{0,9})?\Z"))
def test_any_text_is_refused_or_survives_printing(text):
    try:
        reference = Reference.parse(text)
    except InvalidReference:
        return
    assert Reference.parse(str(reference)) == reference
    assert reference.choose(RELEASES) in [*RELEASES, None]
