"""Label new graphs with a finished run."""

from pathlib import Path

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.record import CONFIG, RESULT
from gpcd.settings.checks import check_settings

_RUN_FILES = ("resolved_labels.csv", "review_queue.csv", "predictions.csv", "model.pt", RESULT)


def predict(
    run: str,
    input: str,  # noqa: A002
    out: str,
    device: str = "auto",
    parser: str | None = None,
    embedder: str | None = None,
) -> None:
    """Write `graph,label,confidence` for the graphs at `input`. Only the run's model is read."""
    from gpcd.data import read_new_graphs
    from gpcd.model.stored import Model
    from gpcd.system.spreadsheet import write_labels

    target = Path(out).expanduser()
    _check_target(target)
    model = Model.load(run, device)
    moved = {key: value for key, value in (("parser", parser), ("embedder", embedder)) if value}
    dataset = read_new_graphs(input, model.reader | moved)
    probabilities = model.logits(dataset.graphs).softmax(1)
    try:
        write_labels(target, dataset.graph_ids, model.class_names, probabilities)
    except OSError as error:
        raise UserError(f"Cannot write {target} ({error}). Set another `out`.") from None
    print(f"Labelled {len(dataset)} graphs in {target}")


def _check_target(target: Path) -> None:
    """Earlier predictions may be replaced, but no other file, even if it looks like them."""
    from gpcd.data.files.inputs import TABLES
    from gpcd.data.files.tables import SUFFIXES

    real = target.resolve()
    if real.is_dir():
        raise UserError(f"out={target} is a folder. Name a file, such as {target / 'new.csv'}.")
    if real.name.lower() in _RUN_FILES and any(
        real.with_name(n).exists() for n in (CONFIG, RESULT)
    ):
        raise UserError(f"{target} is a file of the run in {real.parent}. Set another `out`.")
    if not real.is_file() or not real.stat().st_size:
        return
    data = (f for f in real.parent.iterdir() if f.suffix.lower() in (*SUFFIXES, ".conllu"))
    if real.stem.lower() in TABLES and any(file != real for file in data):
        raise UserError(f"{target} may be an input of the data beside it. Set another `out`.")
    with real.open("rb") as file:
        if file.readline(100).strip() != b"graph,label,confidence":
            raise UserError(f"{target} exists and holds no predictions. Set another `out`.")


def _task(config: DictConfig) -> None:
    predict(**check_settings(predict, to_plain(config)))


def main() -> None:
    launch(_task, "predict")
