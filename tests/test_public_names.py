"""Programs rely on these names, so removing one is a break and adding one is a promise."""

import ast
import importlib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PUBLIC = {
    "gpcd": "PartialLabelClassifier",
    "gpcd.causes": "Causes Nodes elbow_kmeans extract_causes match_causes",
    "gpcd.cgi": """APPNP DAGNN GAT GCN MLP SAGE Assessment CGIError CGIWarning CausalInference
        ChoiceModel Evidence JKNet NodeModel Prediction StackedChooser Trusted intervene
        train_model""",
    "gpcd.data": """GraphDataset from_networkx load_digits load_files load_motif load_node_files
        load_rated_tweets load_sentences load_tu read_new_graphs""",
    "gpcd.data.nodes": """NodeDataset add_cross_edges load_amazon_photo load_chameleon load_digits
        load_ogbn_arxiv load_planetoid split_nodes""",
    "gpcd.data.noise": "annotators auto competitive flip instance none random",
    "gpcd.errors": "TrainingDiverged UserError",
    "gpcd.explain": "Cause Evidence Member causal_auc explain inspect_causes",
    "gpcd.explain.pyg": "EvidenceAlgorithm PyGModel pyg_explainer",
    "gpcd.graphs": "GraphBatch Loader PackedGraphs",
    "gpcd.losses": """candidate_cross_entropy candidate_posterior candidate_weights cause_vote_loss
        cause_votes cc_loss flip_log_likelihood guidance_loss lws_loss lws_weights
        majority_vote_loss node_level_loss pool_scores pool_votes proden_loss proden_weights
        set_likelihood_loss share_loss vote_log_likelihood""",
    "gpcd.methods": """CC CIGA DEER DIR GPCD HTML LWS MLPLL PRODEN Averaging DisC GPCDPlus
        Knowledge MajorityVote Method PiCO Supervised Task""",
    "gpcd.metrics": "accuracy approximated_accuracy candidate_likelihood covering_rate vote_share",
    "gpcd.nn": "ARMAEncoder Network encode",
    "gpcd.records": "read_record",
    "gpcd.settings": "Count Natural NonNegative OpenShare Positive Share",
}


def test_the_public_names_are_these():
    found = {}
    for path in [*(ROOT / "gpcd").rglob("*.py"), *(ROOT / "cgi").glob("*.py")]:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                parts = path.relative_to(ROOT).with_suffix("").parts
                name = ".".join(["gpcd", *(p for p in parts if p not in ("gpcd", "__init__"))])
                module = importlib.import_module(name)
                found[name] = {key for key in module.__all__ if hasattr(module, key)}
    assert found == {module: set(names.split()) for module, names in PUBLIC.items()}


def test_configs_name_only_public_targets():
    """Stored runs and models hold these paths, so they can never move."""
    configs = [yaml.safe_load(path.read_bytes()) for path in (ROOT / "configs").rglob("*.yaml")]
    targets = {config["_target_"] for config in configs if "_target_" in config}
    public = {f"{module}.{name}" for module, names in PUBLIC.items() for name in names.split()}
    assert len(targets) > 40
    assert {target for target in targets if target.startswith("gpcd.")} - public == set()
