"""The defaults on Lost and BirdSong: python docs/studies/candidate_sets_study.py SEED ...

Each seed draws an 80/20 split. True labels are read only to score. Prints a JSON line a run.
"""

import json
import sys

import torch

from gpcd import PartialLabelClassifier
from gpcd.data import load_candidate_sets
from gpcd.metrics import accuracy, calibration_error
from gpcd.records.record import versions
from gpcd.system.seeding import generator


def study(name: str, seed: int) -> dict[str, object]:
    data = load_candidate_sets(name)
    order = torch.randperm(len(data), generator=generator(seed, "split"))
    test, train = (data.select(part) for part in order.tensor_split([round(len(data) / 5)]))
    model = PartialLabelClassifier(random_state=seed)
    resolved = torch.from_numpy(model.fit_resolve_proba(train))
    own = [list(model.classes_).index(name) for name in data.class_names]  # its columns are sorted
    resolved = resolved[:, own]
    sets = torch.from_numpy(model.predict_set(test, 0.9)[:, own]).double()
    cheap = model.model_.ensemble.members["cheap learner"].logits(
        model.model_.features.apply(test.graphs)
    )
    return {
        "data": name,
        "seed": seed,
        "test_accuracy": accuracy(torch.from_numpy(model.predict_proba(test)[:, own]), test.y),
        "cheap_learner": accuracy(cheap, test.y),
        "resolved": accuracy(resolved, train.y),
        "calibration_error": calibration_error(resolved, train.y),
        "set_coverage": float(sets.gather(1, test.y[:, None]).mean()),
        "set_size": float(sets.sum(1).mean()),
        "commit": versions()["commit"],
    }


if __name__ == "__main__":
    for name in ("lost", "birdsong"):
        for seed in sys.argv[1:]:
            print(json.dumps(study(name, int(seed))), flush=True)
