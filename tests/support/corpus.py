"""Small environments that are sound, or have one planted flaw. All are model-written."""

import tomllib
from pathlib import Path

from tests.support.packages import make_wheel

CORPUS = Path(__file__).parents[1] / "corpus"
EXPECTED = tomllib.loads((CORPUS / "expected.toml").read_text())
SOUND = sorted(path.stem for path in (CORPUS / "sound").glob("*.py"))
FLAWED = EXPECTED["flawed"]


def corpus_wheel(folder, member, name=None, version="1.0"):
    code = (CORPUS / ("flawed" if member in FLAWED else "sound") / f"{member}.py").read_text()
    span = EXPECTED["reward_range"].get(member)
    return make_wheel(
        folder,
        name or member,
        version,
        code=code,
        requires=["gymnasium" if "import gymnasium" in code else "verifiers"],
        files={"rlhub.toml": f"reward_range = {span}"} if span else {},
    )
