"""A method's graph network as a member: one on all training graphs, and one for each fold.

A network partly memorises its training graphs' candidates. Combining its opinion of such a graph
with the same candidates would count them twice. So each is judged by a network that never saw it.
"""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import torch
from annotated_types import Ge
from joblib import Parallel, delayed, parallel_config
from torch import Tensor, nn

from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.ensemble.member import Member, MemberFit, Problem
from gpcd.graphs import Loader, PackedGraphs
from gpcd.labels.annotations import certain
from gpcd.labels.pooled import NoiseModel
from gpcd.members.design import Design, store_for
from gpcd.members.feedback import Feedback
from gpcd.methods import Knowledge, Method
from gpcd.nn.calling import Calling
from gpcd.system.seeding import derive_seed
from gpcd.system.storage import stored_fields
from gpcd.training import Holdout, Result, Trainer

FoldCount = Literal[0] | Annotated[int, Ge(2)]
_STEPS_FOR_A_PROCESS = 2000  # of the main fit; fewer do not repay starting one
_MOST_COPIED = 200_000_000  # bytes of graphs, to each process


def averaged(logits: Sequence[Tensor]) -> Tensor:
    """Of the main network's logits, then the folds'. It saw more graphs, so it counts half."""
    main, *folds = logits
    return (main + torch.stack(folds).mean(0)) / 2 if folds else main


@dataclass(frozen=True)
class Networks:
    """The `methods` of one `design` that predict together, the main one first."""

    design: Design
    methods: list[Method]

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]`, for graphs with the network's input features."""
        device = next(self.methods[0].parameters()).device
        loader = Loader.unlabelled(store_for(self.methods[0], graphs, device))
        return averaged([method.logits(loader) for method in self.methods])

    @torch.no_grad()
    def embeddings(self, graphs: PackedGraphs) -> Tensor:
        """What the main network's head reads, `[G, width]`."""
        main = self.methods[0].eval()
        loader = Loader.unlabelled(store_for(main, graphs, next(main.parameters()).device))
        return torch.cat([main.embed(batch).float().cpu() for batch in loader])

    def state(self) -> dict[str, Any]:
        task = self.methods[0].task
        return {
            "design": stored_fields(self.design, "method encoder readout"),
            "calling": stored_fields(self.design.calling, "columns integers vectors width"),
            "task": stored_fields(task, "num_features candidates epochs edge_dim"),
            "knowledge": stored_fields(task.knowledge, "prior true_labels noise_matrix sampled"),
            "noise": task.noise and task.noise.state(),
            "weights": [{k: v.cpu() for k, v in m.state_dict().items()} for m in self.methods],
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], device: torch.device, modules: Sequence[nn.Module] = ()
    ) -> Self:
        design = Design.checked(**state["design"], modules=modules)
        knowledge = Knowledge(**state["knowledge"])
        design = replace(design, calling=Calling(**state.get("calling", {})))
        noise, methods = state["noise"] and NoiseModel(**state["noise"]), []
        for weights in state["weights"]:
            method = design.build(**state["task"], knowledge=knowledge, seed=0, noise=noise)
            method.restore(weights)
            methods.append(method.to(device).eval())
        return cls(design, methods)


class Trained(NamedTuple):
    """One network at its selected epoch.

    Attributes:
        logits: For all graphs, `[G, D]`.
        test_logits_by: For the test graphs, by each rule of `Result.epoch_by` that picks another
            epoch than the selected one.
    """

    method: Method
    result: Result
    logits: Tensor
    test_logits_by: dict[str, Tensor]


@dataclass(frozen=True)
class GraphNetwork(Member):
    """Trains a method. Its report has the training's `Result`, and `test_logits_by`.

    Attributes:
        folds: The number of fold networks, or 0.
        folds_predict: Whether those also predict new graphs, with the main one.
        feedback: Whether to learn from an earlier member too.
        folder: Where to keep checkpoints, and to continue from them.
        watch_y: The training graphs' true classes, to record their accuracy after each epoch.
        settings: A number of epochs to train, with no selection and no feedback.
    """

    name = "network"
    design: Design
    trainer: Trainer
    device: torch.device
    folds: int = 0
    folds_predict: bool = False
    feedback: bool = True
    folder: Path | None = None
    watch_y: Tensor | None = None
    settings: int | None = None

    def fit(self, graphs: PackedGraphs, problem: Problem) -> MemberFit:
        main = self.train(graphs, problem, self.settings)
        controls = main.result.history[main.result.best_epoch - 1].get("controls", {})
        report = {
            "training": asdict(main.result),
            "test_logits_by": main.test_logits_by,
            "feedback": controls.get("feedback", 0.0),
            "folds": 0,
        }
        networks, unseen = Networks(self.design, [main.method]), problem.splits != TRAIN
        fit = MemberFit(networks, main.logits, main.logits, unseen, main.result.best_epoch, report)
        if min(self.folds, len(problem.part(TRAIN))) < 2:
            return fit
        return replace(fit, cross_fit=partial(self._cross_fit, graphs, problem, main, fit))

    def train(
        self, graphs: PackedGraphs, problem: Problem, stop_after: int | None = None
    ) -> Trained:
        """Train one network on the problem's training graphs.

        Args:
            stop_after: End after this epoch, with the method's schedule as for `trainer.epochs`.
        """
        trainer, train, val = self.trainer, problem.part(TRAIN), problem.part(VAL)
        given, labels, evidence = problem.annotations, problem.labels, problem.evidence
        candidates, answered = given.candidates, given.answered.any()
        if not self.design.method_class.uses_knowledge:
            candidates = certain(candidates, given.answers)
        answers, sampled = (
            (given.answers[train], given.sampled[train]) if answered else (None, None)
        )
        method = self.design.build(
            graphs.x.size(1),
            candidates[train],
            trainer.epochs,
            Knowledge(labels.prior, answers, labels.noise_matrix, sampled),
            problem.seed,
            labels.pooled,
            evidence[train],
            graphs.edge_width,
        )
        store, test_logits_by = store_for(method, graphs, self.device), dict[str, Tensor]()

        def loader(part: Tensor) -> Loader:
            return Loader(store, part, candidates[part], trainer.batch_size)

        def predict_test(rule: str) -> None:
            test_logits_by[rule] = method.logits(loader(problem.part(TEST)))

        holdout, hook, watch = None, None, {}
        if len(val) and self.settings is None:
            holdout = Holdout(loader(val), problem.val_y, evidence[val])
            if self.feedback and problem.teacher is not None:
                judge = holdout if trainer.reads_true_labels else replace(holdout, y=None)
                hook = Feedback.of(problem.teacher, problem, judge)
        if self.watch_y is not None:
            watch["train"] = Holdout(loader(train), self.watch_y)
        result = replace(trainer, epochs=stop_after or trainer.epochs).fit(
            method,
            loader(train),
            holdout,
            seed=problem.seed,
            folder=self.folder,
            watch=watch,
            hook=hook,
            finish=stop_after is None or not method.finish_only_reports,
            visit=predict_test if stop_after is None and len(problem.part(TEST)) else None,
        )
        logits = method.logits(loader(torch.arange(len(store))))
        return Trained(method, result, logits, test_logits_by)

    def _cross_fit(
        self, graphs: PackedGraphs, problem: Problem, main: Trained, fit: MemberFit
    ) -> MemberFit:
        """Add a network for each fold, trained without it.

        Each trains for at most as many epochs as the main one kept, and selects one of them in the
        same way: a converged network can still diverge late.
        """
        train = problem.part(TRAIN)
        fold_of = problem.folds.among(train).cut(self.folds)
        parts = [train[fold_of == fold] for fold in fold_of.unique()]
        quiet = replace(self, trainer=replace(self.trainer, progress=False), watch_y=None)
        jobs = (
            delayed(_train_fold)(
                replace(quiet, folder=self.folder and self.folder / f"fold{fold + 1}"),
                graphs,
                replace(
                    problem,
                    splits=problem.splits.index_fill(0, left_out, TEST),
                    seed=derive_seed(problem.seed, "fold", fold),
                ),
                main.result.best_epoch,
            )
            for fold, left_out in enumerate(parts)
        )
        workers, folds = self._workers(graphs, len(train), main), list[Trained]()
        with parallel_config("loky", inner_max_num_threads=torch.get_num_threads() // workers):
            trained = Parallel(workers, return_as="generator", max_nbytes=None)(jobs)
            for number in range(1, len(parts) + 1):
                if self.trainer.progress:
                    logging.getLogger(__name__).info(
                        "Resolving labels: fold %d of %d", number, len(parts)
                    )
                folds.append(next(trained))

        others, test = folds if self.folds_predict else [], problem.part(TEST)
        logits = averaged([each.logits for each in (main, *others)])
        held_out = logits.clone()
        for left_out, fold in zip(parts, folds, strict=True):
            held_out[left_out] = fold.logits[left_out]
        test_logits_by = {
            rule: averaged([own, *(fold.logits[test] for fold in others)])
            for rule, own in main.test_logits_by.items()
        }
        return MemberFit(
            Networks(self.design, [each.method for each in (main, *others)]),
            logits,
            held_out,
            torch.ones_like(fit.covered),
            fit.settings,
            fit.report | {"folds": len(folds), "test_logits_by": test_logits_by},
        )

    def _workers(self, graphs: PackedGraphs, count: int, main: Trained) -> int:
        """Threads help a small model little, so long folds of small data get a process each."""
        steps = main.result.best_epoch * count / self.trainer.batch_size
        copied = graphs.x.nbytes + graphs.source.nbytes
        importable = self.design.method_class.__module__.startswith("gpcd.")
        importable &= type(main.method.network.encoder).__module__.startswith(("gpcd.", "torch_"))
        importable &= not self.design.modules
        worth_it = steps >= _STEPS_FOR_A_PROCESS and copied <= _MOST_COPIED and importable
        return (
            min(self.folds, torch.get_num_threads())
            if worth_it and self.device.type == "cpu"
            else 1
        )


def _train_fold(
    network: GraphNetwork, graphs: PackedGraphs, problem: Problem, epochs: int
) -> Trained:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # as in the main fit
        return network.train(graphs, problem, epochs)
