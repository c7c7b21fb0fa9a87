"""Publishing. Every upload route calls `publish_release`."""

from dataclasses import dataclass
from pathlib import Path

from django.db import transaction
from packaging.utils import canonicalize_version

from registry.environments.models import Environment, Release
from registry.environments.selectors import releases_of
from registry.environments.signals import release_published
from registry.environments.tags import normalise_tags
from registry.errors import Conflict, Refusal
from registry.files.services import store_file
from registry.owners.models import Owner, User
from registry.owners.services import require_owner
from rlhub.packages.profile import Profile, read_profile
from rlhub.packages.source import Source, read_source
from rlhub.packages.wheel import Wheel, read_wheel
from rlhub.references import Reference


@dataclass(frozen=True)
class Upload:
    path: Path
    filename: str


def publish_release(
    *,
    actor: User,
    owner: str,
    name: str,
    wheel: Upload,
    source: Upload | None = None,
    visibility: str | None = None,
) -> tuple[Release, bool]:
    """The release, and whether it is new."""
    reference = Reference.parse(f"{owner}/{name}")
    publisher = require_owner(actor, reference.owner)
    package = read_wheel(wheel.path, wheel.filename)
    if package.name != reference.name:
        raise Refusal(
            f"The wheel is {package.name}, not {reference.name}: "
            f"publish it as {publisher}/{package.name}."
        )
    profile = read_profile(package)
    archive = read_source(source.path, source.filename) if source else None

    with transaction.atomic():
        environment = _lock_environment(publisher, package.name, visibility)
        same_version = environment.releases.filter(
            canonical_version=canonicalize_version(package.version)
        )
        release = same_version.first()
        is_new = release is None
        if release is None:
            release = _create_release(environment, package, profile, actor)
        else:
            _require_same_contents(release, package, archive)
        is_attaching = archive is not None and release.source_id is None
        if archive and is_attaching:
            _attach_source(release, archive)
        if is_new or is_attaching:
            _refresh_listing(environment)
        if is_new:
            release_published.send(Release, release=release)
    return release, is_new


def _lock_environment(owner: Owner, name: str, visibility: str | None) -> Environment:
    environment, _ = Environment.objects.select_for_update(no_key=True).get_or_create(
        owner=owner, name=name, defaults={"visibility": visibility or owner.default_visibility}
    )
    if visibility not in (None, environment.visibility):
        raise Conflict(
            f"{environment} is {environment.visibility}, and so is each of its releases: "
            f"to publish this one as {visibility}, give the package another name."
        )
    return environment


def _create_release(
    environment: Environment, wheel: Wheel, profile: Profile, actor: User
) -> Release:
    return environment.releases.create(
        version=wheel.version,
        canonical_version=canonicalize_version(wheel.version),
        wheel=store_file(wheel.path),
        wheel_filename=wheel.filename,
        wheel_fingerprint=wheel.fingerprint,
        published_by=actor,
        summary=wheel.summary,
        readme=wheel.readme,
        license=wheel.license,
        tags=normalise_tags(wheel.keywords),
        requires_python=wheel.requires_python,
        dependencies=wheel.dependencies,
        framework=profile.adapter,
        bounds=profile.bounds,
    )


def _require_same_contents(release: Release, wheel: Wheel, source: Source | None) -> None:
    source_differs = source and release.source_fingerprint not in ("", source.fingerprint)
    if wheel.fingerprint != release.wheel_fingerprint or source_differs:
        raise Conflict(
            f"{release.environment} {release.version} is already published with other contents. "
            "Releases never change: raise the version in pyproject.toml."
        )


def _attach_source(release: Release, source: Source) -> None:
    release.source = store_file(source.path)
    release.source_fingerprint = source.fingerprint
    release.readme = release.readme or source.readme
    release.tags = normalise_tags([*release.tags, *source.tags])
    release.save(update_fields=["source", "source_fingerprint", "readme", "tags"])


def _refresh_listing(environment: Environment) -> None:
    latest = Reference(environment.owner.name, environment.name).choose(releases_of(environment))
    assert latest is not None
    environment.latest = latest
    environment.summary, environment.tags = latest.summary, latest.tags
    environment.readme = latest.readme
    environment.save()


def record_verdict(release: Release, *, verdict: str, detail: str = "") -> None:
    release.verdict, release.verdict_detail = verdict, detail
    release.save(update_fields=["verdict", "verdict_detail"])
