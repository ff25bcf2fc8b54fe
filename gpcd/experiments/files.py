"""How a run hashes the user's files, by the key under which its record has the hash."""

from gpcd.data.files.fingerprint import fingerprint, released_fingerprint
from gpcd.errors import UserError
from gpcd.records.identity import FILES, RELEASED_FILES, Fingerprints
from gpcd.settings.checks import defaults_of
from gpcd.settings.groups import Config, target_of


def _released(dataset: Config) -> str:
    return released_fingerprint(dataset["path"])


def _current(dataset: Config) -> str:
    try:
        return fingerprint(dataset)
    except UserError:  # which the loader raises too, should the run ever need the files
        return _released(dataset)


def as_read(stored: Config) -> Config:
    """A stored config with the `version` of the reader that it used, which 0.1.0 did not note."""
    dataset = stored["dataset"]
    ours = dataset["_target_"] in ("gpcd.data.load_files", "gpcd.data.load_node_files")
    versioned = ours and "version" in defaults_of(target_of(dataset))
    return stored | {"dataset": {"version": 1} | dataset} if versioned else stored


FINGERPRINTS: Fingerprints = {FILES: _current, RELEASED_FILES: _released}
