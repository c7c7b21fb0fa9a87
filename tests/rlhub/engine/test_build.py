import socket

import pytest

from rlhub.engine.build import LockedWheel, cache_wheel, resolve
from rlhub.engine.build.requirements import applicable
from rlhub.engine.failures import Failure
from rlhub.engine.programs import provide_python
from rlhub.errors import Unavailable
from rlhub.packages.profile import Profile
from rlhub.packages.wheel import read_wheel
from tests.support.packages import make_wheel


def test_a_dependency_with_only_source_is_built(tmp_path, sandbox):
    wheel = read_wheel(make_wheel(tmp_path, requires=["wget>=3.1,<3.2"]))
    lock = resolve(wheel, Profile("", "sums"), sandbox)
    assert [one.filename for one in lock.dependencies] == ["wget-3.1-py3-none-any.whl"]


def test_the_python_fits_the_wheels_tags(tmp_path, sandbox):
    def python_for(tags):
        wheel = read_wheel(make_wheel(tmp_path, requires=[]), f"sums-1.0-{tags}.whl")
        return resolve(wheel, Profile("", "sums"), sandbox).python

    assert python_for("cp311-none-any").startswith("3.11.")
    with pytest.raises(Failure) as failure:
        python_for("cp312-cp312-win_amd64")
    assert failure.value.needs == "a machine for cp312-cp312-win_amd64"


def test_an_environment_never_stands_in_for_a_dependency_of_its_name(tmp_path, sandbox):
    wheel = read_wheel(make_wheel(tmp_path, "idna", "3.99", requires=["requests"]))
    with pytest.raises(Failure, match="idna is the name of an environment here and of a package"):
        resolve(wheel, Profile("", "idna"), sandbox)


@pytest.mark.slow
def test_an_index_that_is_down_is_not_the_packages_fault(tmp_path, sandbox, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RLHUB_PACKAGE_INDEX", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(Unavailable, match="package index"):
            resolve(read_wheel(make_wheel(tmp_path)), Profile("", "sums"), sandbox)


def test_requirements_reach_the_resolver_only_as_names_and_ranges():
    lines = ["local.whl", "A_b[X]>=1", "old; python_version < '3'", "docs; extra == 'docs'"]
    assert applicable(lines, provide_python("3.12")) == ["local-whl", "a-b[x]>=1"]


def test_bytes_with_another_digest_never_enter_the_cache(tmp_path):
    path = make_wheel(tmp_path)
    wheel = LockedWheel(path.name, f"sha256:{0:064}")
    with pytest.raises(Unavailable, match="digest"):
        cache_wheel(wheel, lambda: path.open("rb"))
    assert not wheel.path.exists()
