import tarfile

import pytest

from rlhub.errors import InvalidPackage
from rlhub.packages.project import make_package
from rlhub.packages.source import pack_source, read_source, unpack_source
from tests.support.packages import make_archive, make_folder


def test_secrets_outputs_and_ignored_files_are_not_packed(tmp_path):
    files = [
        ".env",
        "outputs/run.json",
        "notes.log",
        "data/big.bin",
        "env/pyvenv.cfg",
        "data/ok.txt",
    ]
    ignores = {".gitignore": "*.log\n", "data/.gitignore": "big.bin\n"}
    folder = make_folder(tmp_path / "project", files={**dict.fromkeys(files, ""), **ignores})
    (folder / "link").symlink_to(folder / ".env")
    pack_source(folder, tmp_path / "source.tar.gz")
    source = read_source(tmp_path / "source.tar.gz", "source.tar.gz")
    assert source.members == ["README.md", "data/ok.txt", "pyproject.toml", "sums.py"]
    assert source.tags == ["Arithmetic", "single-turn"]


def test_a_standard_sdist_loses_its_enclosing_folder(tmp_path):
    files = {"sums-1.0/README.md": "\ufeffHello", "sums-1.0/docs/README.md": "Other"}
    archive = make_archive(tmp_path / "sums-1.0.tar.gz", files)
    assert read_source(archive, archive.name).readme == "Hello"
    unpack_source(archive, tmp_path / "out")
    assert (tmp_path / "out/docs/README.md").read_text() == "Other"


def test_links_escapes_and_cut_archives_are_refused(tmp_path):
    with tarfile.open(tmp_path / "link.tar.gz", "w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "../outside"
        archive.addfile(link)
    make_archive(tmp_path / "escape.tar.gz", {"../outside": ""})
    cut = make_archive(tmp_path / "cut.tar.gz", {"a": str(list(range(9999)))})
    cut.write_bytes(cut.read_bytes()[:2000])
    for name, message in {
        "link": "a link",
        "escape": "unsafe path",
        "cut": "not a .tar.gz",
    }.items():
        with pytest.raises(InvalidPackage, match=message):
            read_source(tmp_path / f"{name}.tar.gz", name)


def test_a_bad_version_in_a_folder_is_named(tmp_path):
    with pytest.raises(InvalidPackage, match=r"'one' .* not a PEP 440 version"):
        make_package(make_folder(tmp_path, version="one"), tmp_path)
