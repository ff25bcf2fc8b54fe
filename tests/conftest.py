import gc
import os
import pickle

import pytest
import torch
from hydra._internal.core_plugins.importlib_resources_config_source import (
    ImportlibResourcesConfigSource,
)
from hydra._internal.hydra import Hydra
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's own cache."""
    os.environ["GPCD_DATA"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="session")
def quicker_hydra():
    """Spare Hydra two repetitions. Subprocesses run it as it is.

    It parses each packaged config file anew for every use, and composes every config a second time
    to look for `hydra.mode`, which none of ours sets.
    """
    read, mode, parsed = ImportlibResourcesConfigSource._read_config, Hydra.get_mode, {}

    def read_once(source, file):
        if (key := (source.provider, source.path, str(file))) not in parsed:
            parsed[key] = pickle.dumps(read(source, file))
        return pickle.loads(parsed[key])

    def mode_if_given(hydra, config_name, overrides):
        return mode(hydra, config_name, overrides) if "hydra.mode" in str(overrides) else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ImportlibResourcesConfigSource, "_read_config", read_once)
        patch.setattr(Hydra, "get_mode", mode_if_given)
        yield
