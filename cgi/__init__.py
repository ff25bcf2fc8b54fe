"""Causal GCN inference: should a node classifier trust this node's neighbours?

`intervention.py` makes ŷ, ŷˢ and v, `factors.py` T and the seven factors, `choice.py` and
`stacked.py` choose, and `inference.py` is the paper's Algorithm 1.

Installed, this package is `gpcd.cgi`. In a checkout it also answers to `cgi`.
"""

import importlib
import sys

if __name__ == "cgi":
    # One set of modules under both names, so that each class exists once.
    importlib.import_module("gpcd.cgi")
    for _name, _module in list(sys.modules.items()):
        if _name.split(".")[:2] == ["gpcd", "cgi"]:
            sys.modules[_name.removeprefix("gpcd.")] = _module
else:
    from .assessment import Assessment as Assessment
    from .calling import masked_forward as masked_forward
    from .choice import ChoiceModel as ChoiceModel
    from .errors import CGIError, CGIWarning as CGIWarning
    from .inference import CausalInference
    from .intervention import Evidence, intervene
    from .models import (
        APPNP as APPNP,
        DAGNN as DAGNN,
        GAT as GAT,
        GCN as GCN,
        MLP as MLP,
        SAGE as SAGE,
        Dropout as Dropout,
        JKNet as JKNet,
        NodeModel,
    )
    from .prediction import Prediction, Trusted as Trusted
    from .stacked import StackedChooser
    from .training import train_model as train_model

__all__ = [
    "CGIError",
    "CausalInference",
    "Evidence",
    "NodeModel",
    "Prediction",
    "StackedChooser",
    "intervene",
]
