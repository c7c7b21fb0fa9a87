from pathlib import Path
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage

from registry.files.models import Blob
from rlhub.digests import digest_of_stream


def store(stream: IO[bytes]) -> Blob:
    blob = Blob(digest=digest_of_stream(stream), size=stream.tell())
    if not Blob.objects.filter(pk=blob.pk).exists():
        stream.seek(0)
        default_storage.save(blob.storage_name, File(stream))
        Blob.objects.bulk_create([blob], ignore_conflicts=True)
    return blob


def store_file(path: Path) -> Blob:
    with path.open("rb") as stream:
        return store(stream)
