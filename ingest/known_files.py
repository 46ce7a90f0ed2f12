"""Recognising a file whose runs are all stored, without parsing it.

A run's `source_key` is a digest of its file and of how that was read, then its count of runs.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

from ingest.options import Labels, Options
from warehouse.index import Filed


def digest_of(data: bytes, name: str, labels: Labels, options: Options) -> str:
    reading = name, labels, options.message_type, options.table, tuple(options.keep_env)
    digest = hashlib.sha256(ascii(reading).encode())
    digest.update(data)
    return digest.hexdigest()[:32]


def source_key(digest: str, runs: int) -> str:
    return f"{digest}:{runs}"


def known_files(index: Mapping[str, Filed]) -> dict[str, list[Filed]]:
    """Each digest's runs, if none of them is lacking or removed."""
    runs: dict[str, list[Filed]] = defaultdict(list)
    for filed in index.values():
        if filed.source_key and not filed.removed:
            runs[filed.source_key].append(filed)
    digests = {key: key.partition(":")[0] for key in runs}
    return {digests[k]: own for k, own in runs.items() if k == source_key(digests[k], len(own))}
