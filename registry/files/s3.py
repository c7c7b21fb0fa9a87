from typing import Any


def s3_storage(bucket: str) -> dict[str, Any]:
    """An entry for the STORAGES setting. boto3's own variables say where the service is."""
    return {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {
            "bucket_name": bucket,
            "signature_version": "s3v4",
            "max_memory_size": 1 << 20,  # by default, a file that is read is held whole in memory
        },
    }
