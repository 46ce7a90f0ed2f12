"""Recognising a file that was ingested before, whole or cut short, without parsing it.

A run's `source_key` is a digest of its file and of how that was read, then its count of runs.
For a file that was cut short it is `cut:`, a digest of how it was read, its length and its digest.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from benchhouse.ingest.options import Labels, Options
from benchhouse.warehouse.store.index import Filed

_CUT = "cut"


class FileIdentity:
    """A file's bytes, with all else that decides which runs it gives."""

    def __init__(self, data: bytes, name: str, labels: Labels, options: Options) -> None:
        self._data = memoryview(data)
        self._reading = name, labels, options.message_type, options.table, tuple(options.keep_env)

    def digest_of_first(self, length: int) -> str:
        digest = hashlib.sha256(ascii(self._reading).encode())
        digest.update(self._data[:length])
        return digest.hexdigest()[:32]

    @cached_property
    def digest(self) -> str:
        return self.digest_of_first(len(self._data))

    def key(self, runs: int) -> str:
        return _whole_key(self.digest, runs)

    def cut_key(self) -> str:
        return f"{_CUT}:{self.digest_of_first(0)}:{len(self._data)}:{self.digest}"


class KnownFiles:
    def __init__(self, index: Mapping[str, Filed]) -> None:
        runs: dict[str, list[str]] = defaultdict(list)
        for run_id, filed in index.items():
            if filed.source_key and not filed.removed:
                runs[filed.source_key].append(run_id)
        self._whole: dict[str, list[str]] = {}
        self._cut: dict[str, list[tuple[int, str, list[str]]]] = {}
        for key, own in runs.items():
            match key.split(":"):
                case [kind, reading, length, digest] if kind == _CUT:
                    self._cut.setdefault(reading, []).append((int(length), digest, own))
                case [digest, _] if key == _whole_key(digest, len(own)):
                    self._whole[digest] = own

    def runs_of(self, file: FileIdentity) -> list[str]:
        """The file's runs, if none of them is lacking or removed."""
        return self._whole.get(file.digest, [])

    def outgrown_by(self, file: FileIdentity) -> list[str]:
        """The runs that the file gave when only its beginning was there."""
        earlier = self._cut.get(file.digest_of_first(0), []) if self._cut else []
        return [
            run_id
            for length, digest, own in earlier
            if digest != file.digest and digest == file.digest_of_first(length)
            for run_id in own
        ]


def _whole_key(digest: str, runs: int) -> str:
    return f"{digest}:{runs}"
