"""What earlier releases stored, as today's code would store it. Only old files come here.

Release 0.1.0 wrote version 1 of every format. Release 0.2.0 wrote version 2 of `model.pt` and
`config.json`, and version 1 of `node_classifier.pt`. Applying `migrated_config` twice changes
nothing more, since a resumed run stores its config again.
"""

from pathlib import Path
from typing import Any

from gpcd.errors import UserError
from gpcd.system.storage import read_json, read_tensors

State = dict[str, Any]

_GPCD = "gpcd.methods.GPCD"
_RENAMED = {
    "gpcd.methods.gpcd.GPCD": _GPCD,
    "gpcd.methods.gpcd_fitted.GPCDFitted": "gpcd.methods.GPCDFitted",
    "gpcd.methods.gpcd_plus.GPCDPlus": "gpcd.methods.GPCDPlus",
}
_FILE_LOADERS = ("gpcd.data.load_files", "gpcd.data.load_node_files")
_LITERAL_SETTINGS = {"fit_steps": 0, "start": "node_head", "guide_graph_head": False}
_FITTED_SETTINGS = {"start": "node_head", "warm_up": 0.5, "within_candidates": True}
_CAUSE_TERM = ("cause_weight", "drop", "spare_causes", "pretrain_epochs", "extract_every")
_TRAINER_OF_0_1 = {"weight_decay": 0.0, "schedule": "constant", "input_noise": 0.0}
_DESCRIPTORS_OF_0_2 = (
    *("GetMACCSKeysFingerprint", "CalcExactMolWt", "CalcCrippenDescriptors", "CalcTPSA"),
    *("CalcLabuteASA", "CalcFractionCSP3", "CalcNumHBA", "CalcNumHBD", "CalcNumLipinskiHBA"),
    *("CalcNumLipinskiHBD", "CalcNumAmideBonds", "CalcNumRotatableBonds", "CalcNumHeteroatoms"),
    *("CalcNumRings", "CalcNumAromaticRings", "CalcNumAliphaticRings", "CalcNumSaturatedRings"),
    *("CalcNumHeterocycles", "CalcNumAromaticHeterocycles", "CalcNumSpiroAtoms"),
    *("CalcNumBridgeheadAtoms", "CalcHallKierAlpha", "CalcKappa1", "CalcKappa2", "CalcChi0v"),
    *("CalcChi1v", "CalcChi1n", "SlogP_VSA_", "SMR_VSA_", "PEOE_VSA_", "MQNs_"),
)


def migrated_method(method: State) -> State:
    """Up to 0.2.0, `GPCD` was today's `gpcd_literal`, and `gpcd_plus` had a cause term."""
    target = _RENAMED.get(target := method.get("_target_", ""), target)
    if target == "gpcd.methods.GPCDPlus":
        return _without(method, _CAUSE_TERM)
    if target == "gpcd.methods.GPCDFitted":
        return method | _FITTED_SETTINGS | {"_target_": _GPCD}
    if target != _GPCD or "fit_steps" in method:
        return method
    if not method.get("auxiliary", True):  # which never reaches what has changed
        return method | {"tolerance": 0.01, "guidance_weight": 1.0}
    ours = method.get("name") in ("gpcd", "gpcd_no_lambda")
    settings = {"tolerance": 0.28, "guidance_weight": 0.5} | method | _LITERAL_SETTINGS
    return settings | ({"name": "gpcd_literal"} if ours else {})


def migrated_config(config: State) -> State:
    """A run's config from 0.2.0 or before.

    Where today's code would do something else with the same settings, the config says what the
    run did. So no command or table takes it for a run of today.
    """
    config = dict(config)
    method, noise, dataset, split, trainer = (
        value if isinstance(value := config.get(key), dict) else {}
        for key in ("method", "noise", "dataset", "split", "trainer")
    )
    if method and not method.get("cause_weight"):
        config["method"] = migrated_method(method)
    if noise.get("_target_") == "gpcd.data.noise.competitive":  # it drew one of the nearest classes
        tied = any(len(nearest) > 1 for nearest in noise.get("nearest") or ())
        config["noise"] = noise | ({"name": "competitive_one_nearest"} if tied else {})
    if dataset.get("_target_") in _FILE_LOADERS:  # of the reader, which 0.1.0 did not note
        config["dataset"] = {"version": 1} | dataset
    if split:
        config["split"] = {"duplicates": "anywhere"} | split
    if trainer:
        config["trainer"] = _without(trainer, ["tensorboard"])
    own = dataset.get("_target_") in _FILE_LOADERS
    if "chooser" in config and (
        own or noise or config.get("node_classifier") or config.get("rivals")
    ):
        config["committee"] = ["propagation"]
    if config.get("repair", "") is None:
        del config["repair"]
    return config


def loader_settings(dataset: State) -> State:
    """A stored `dataset` group, as today's loader takes it."""
    return _without(dataset, ["version"]) if dataset["_target_"] in _FILE_LOADERS else dataset


def read_model(path: Path) -> State:
    """The content of a model's file, or of a pickled estimator, in the format that it has."""
    from gpcd.system.pickles import is_pickle, read_pickled

    if not (path.is_file() and is_pickle(path)):
        return read_tensors(path)
    estimator = read_pickled(path)
    try:
        if "fitted" in estimator:
            return dict(estimator["fitted"])
        return (_pickled_nodes if "_about" in estimator else _pickled_graphs)(estimator)
    except (LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path} holds no fitted classifier of gpcd.") from error


def migrated_graph_model(old: State, path: Path) -> State:
    """Versions 1 and 2 of `model.pt`."""
    import torch

    if old["format_version"] == 1:
        claim, trainer = path.with_name("config.json"), {"epochs": old["task"]["epochs"]}
        if path.name == "model.pt" and claim.is_file():
            trainer = read_json(claim)["config"]["trainer"]
        old = (
            old
            | dict.fromkeys(("noise", "committee", "labels", "conformal"))
            | {"trainer": trainer}
        )
    committee, classes = old["committee"], len(old["class_names"])
    design = old["design"] | {"method": migrated_method(old["design"]["method"])}
    weights = [old["state"], *(committee["folds"] if committee else [])]
    network = {key: old[key] for key in ("task", "knowledge", "noise")}
    members = {"network": network | {"design": design, "weights": weights}}
    about, items = old.get("classifier", {}), None
    if fitted := about.get("fitted_on"):
        resolved = fitted["resolved"]
        items = _items(torch.arange(len(resolved)), fitted["candidates"], resolved.log(), resolved)
    about = _without(about, ["fitted_on"]) | {"sorted": False}
    if "settings" in about:
        about["settings"] = _graph_settings(about["settings"], design["method"].get("name"))
    return {
        "format_version": 3,
        "ensemble": {
            "members": members | ({"cheap learner": committee["cheap"]} if committee else {}),
            "blend": committee["blend"] if committee else [torch.ones(1), torch.zeros(classes)],
            "labels": old["labels"] or {"pooled": _noise_of(old), "annotators": None},
            "conformal": old["conformal"],
            "items": items,
            "correction": None,
        },
        "committee": "auto" if committee else "none",
        "features": old["features"],
        "class_names": old["class_names"],
        "reader": _reader(old["reader"]),
        "trainer": _trainer(old["trainer"] or {}),
        "digest": fitted and fitted["digest"],
        "about": about,
    }


def migrated_node_model(old: State) -> State:
    """Version 1 of `node_classifier.pt`."""
    import torch

    from gpcd.labels.pooled import NoiseModel
    from gpcd.labels.sharing import unsigned_sharing

    parts, about = old["nodes"], old["about"] | {"sorted": False}
    labels, (nodes, posterior), given = parts["label_model"], parts["known"], parts["given"]
    noise, sharing = NoiseModel(**labels["noise"]), 0.0
    if noise.form == "votes" and not labels["annotators"]:
        independent = (parts["held_out"] + noise.log_likelihood(given)).softmax(1)
        sharing = unsigned_sharing(independent, given, noise.table)
    member = {key: parts[key] for key in ("learner", "blend", "known", "held_out")}
    member |= {"digest": "", "evidence": None, "groups": nodes, "ridges": []}
    ensemble = {
        "members": {"propagation": member},
        "blend": [torch.ones(1), torch.zeros(given.size(1))],
        "labels": _without(labels, ["noise"]) | {"pooled": labels["noise"], "sharing": sharing},
        "conformal": parts["conformal"],
        "items": _items(nodes, given, parts["held_out"], posterior),
        "correction": None,
    }
    if "settings" in about:
        about["settings"] = _without(about["settings"], ["repair"])
    kept = {key: parts[key] for key in ("embedding", "repair", "seed", "choices")}
    return {"format_version": 2, "nodes": kept | {"ensemble": ensemble}, "about": about}


def _items(keys: Any, candidates: Any, logits: Any, resolved: Any) -> State:
    """Enough to repeat the resolved labels, but not to take new votes."""
    annotations = {"candidates": candidates, "votes": None}
    own = {"keys": keys, "logits": logits, "before_answers": resolved, "held_out": None}
    return own | {"annotations": annotations}


def _noise_of(old: State) -> State:
    """What a single network resolved labels by. Version 1 fitted that of `gpcd_plus` on loading."""
    import torch

    from gpcd.labels.pooled import NoiseModel, fit_noise_model

    candidates, known = old["task"]["candidates"], old["knowledge"]
    if not old["design"]["method"]["_target_"].endswith(".GPCDPlus"):
        return NoiseModel("offsets", torch.zeros(candidates.size(1)), "uniform noise").state()
    if old["noise"]:
        return dict(old["noise"])
    voted, labels = candidates.any(1), known["true_labels"]
    labels = None if labels is None else labels[voted]
    return fit_noise_model(candidates[voted], known["prior"], labels, known["noise_matrix"]).state()


def _reader(reader: State) -> State:
    """Release 0.1.0 read no vectors, and gave molecules fewer features than 0.2.0 did."""
    options = reader.get("options")
    if reader.get("kind") == "smiles":
        described = (options or {}).get("version", 1) > 1
        reader = reader | {"descriptors": list(_DESCRIPTORS_OF_0_2) * described}
    if "columns" not in reader or (options or {}).get("version", 1) > 1:
        return reader
    options = options or {
        k: reader[k] for k in ("directed", "repeated_edges", "decimal") if k in reader
    }
    categorical = [column["name"] for column in reader["columns"] if column["categories"]]
    return reader | {"options": options | {"categorical": categorical, "plain_atoms": True}}


def _trainer(settings: State) -> State:
    settings = _TRAINER_OF_0_1 | _without(settings, ["tensorboard"])
    return settings | ({"input_noise": 0.0} if settings["input_noise"] == "auto" else {})


def _graph_settings(settings: State, name: str | None) -> State:
    """The arguments of `PartialLabelClassifier`, so that a new fit trains the same method."""
    settings = {"committee": "none", "recipe": "plus"} | _trainer(settings)
    if name == "gpcd_plus" and settings["method_settings"]:
        settings["method_settings"] = _without(settings["method_settings"], _CAUSE_TERM)
    return settings | ({"method": name} if settings["method"] == "gpcd" else {})


def _pickled_graphs(estimator: State) -> State:
    """As version 2 of `model.pt`."""
    model = estimator["model_"]
    method, committee, labels = model["method"], model.get("committee"), model.get("labels")
    task = method["task"]
    if committee:
        committee = committee | {"folds": [fold["state_dict"] for fold in committee["folds"]]}
    about = {key: estimator[f"{key}_"] for key in ("classes", "result", "audit")}
    settings = {k: v for k, v in estimator.items() if "_" not in (k[0], k[-1])} | {"device": "auto"}
    return {key: model[key] for key in ("design", "features", "class_names", "reader")} | {
        "format_version": 2,
        "task": {
            k: task[k] for k in ("num_features", "candidates", "epochs", "edge_dim") if k in task
        },
        "knowledge": task["knowledge"],
        "noise": task.get("noise") or method.get("noise"),
        "trainer": model.get("trainer"),
        "state": method["state_dict"],
        "committee": committee,
        "labels": labels and _pickled_labels(labels),
        "conformal": model.get("conformal"),
        "classifier": about | {"settings": settings, "fitted_on": estimator.get("_fitted_on")},
    }


def _pickled_nodes(estimator: State) -> State:
    """As version 1 of `node_classifier.pt`."""
    model = estimator["model_"]
    learner = [model["learner"]["linears"], model["learner"]["first"]]
    parts = model | {"learner": learner, "label_model": _pickled_labels(model["label_model"])}
    settings = {key: estimator[key] for key in ("classes", "random_state")}
    return {
        "format_version": 1,
        "nodes": parts,
        "about": estimator["_about"] | {"settings": settings},
    }


def _pickled_labels(labels: State) -> State:
    annotators = labels["annotators"]
    return labels | {"annotators": annotators and annotators | {"format_version": 1}}


def _without(settings: State, keys: Any) -> State:
    return {key: value for key, value in settings.items() if key not in keys}
