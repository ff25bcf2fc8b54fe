"""How a run hashes the user's files, by the key under which its record has the hash."""

from gpcd.data.files.fingerprint import fingerprint, released_fingerprint
from gpcd.errors import UserError
from gpcd.records.identity import FILES, RELEASED_FILES, Fingerprints
from gpcd.settings.groups import Config


def _released(dataset: Config) -> str:
    return released_fingerprint(dataset["path"])


def _current(dataset: Config) -> str:
    try:
        return fingerprint(dataset)
    except UserError:  # which the loader raises too, should the run ever need the files
        return _released(dataset)


FINGERPRINTS: Fingerprints = {FILES: _current, RELEASED_FILES: _released}
