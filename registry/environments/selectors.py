"""Reading environments. Every route reaches one through `visible_environments`."""

from django.db.models import Q, QuerySet
from packaging.version import Version

from registry.environments.models import Environment, Release
from registry.errors import NotFound
from registry.owners.models import Viewer, Visibility
from registry.owners.services import owners_for
from rlhub.errors import InvalidReference
from rlhub.references import Reference

_VERSIONS_IN_AN_ERROR = 5


def visible_environments(viewer: Viewer) -> QuerySet[Environment]:
    """The one place that decides who may see an environment."""
    permitted = Q(visibility=Visibility.PUBLIC) | Q(owner__in=owners_for(viewer))
    environments = Environment.objects.filter(permitted).select_related("owner")
    return environments.defer("readme", "search_vector")


def get_environment(viewer: Viewer, owner: str, name: str) -> Environment:
    """By the parts of a URL, where a name that cannot exist is simply not found."""
    try:
        reference = Reference.parse(f"{owner}/{name}")
    except InvalidReference as error:
        raise NotFound(str(error)) from None
    if "@" in name:
        raise NotFound(f"A name has no version in it: write {reference.path}.")
    found = visible_environments(viewer).filter(owner__name=reference.owner, name=reference.name)
    environment = found.first()
    if environment is None:
        raise NotFound(
            f"There is no environment {reference.path} that you can see: "
            "check the name with `rlhub search`, or sign in."
        )
    return environment


def releases_of(environment: Environment) -> list[Release]:
    """Highest version first."""
    releases = environment.releases.defer("readme")
    return sorted(releases, key=lambda release: Version(release.version), reverse=True)


def resolve(viewer: Viewer, ref: str) -> Release:
    reference = Reference.parse(ref)
    releases = releases_of(get_environment(viewer, reference.owner, reference.name))
    release = reference.choose(releases)
    if release is None:
        versions = ", ".join(one.version for one in releases[:_VERSIONS_IN_AN_ERROR])
        raise NotFound(f"No release matches {reference}. The highest versions are: {versions}.")
    return release


def get_release(viewer: Viewer, owner: str, name: str, version: str) -> Release:
    try:
        return resolve(viewer, f"{owner}/{name}@{version}")
    except InvalidReference as error:
        raise NotFound(str(error)) from None
