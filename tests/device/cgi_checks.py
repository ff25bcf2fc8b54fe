"""CGI on the stand-in GPU; run as checks.py is."""

import pytest
import standin
import torch
from cgi_graphs import noisy_graph, trained
from command_line import command

from gpcd.cgi import APPNP, intervene

CUDA = torch.device("cuda")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_more_samples_wait_no_more_and_give_the_evidence_of_the_cpu():
    model, waits = APPNP(8, 3, hidden=8), []
    model.load_state_dict(trained().state_dict())
    model, data = model.to(CUDA), noisy_graph().to(CUDA)
    for samples in (1, 4):
        standin.waits.clear()
        found = intervene(model, data, samples)
        waits.append(standin.waits.total())
    assert waits[0] == waits[1], standin.waits
    torch.testing.assert_close(vars(found), vars(intervene(trained(), noisy_graph(), 4)))


def test_a_run_with_doubtful_labels_mixes_no_devices(tmp_path, monkeypatch):
    for limit in ("FEWEST_EPOCHS", "_MOST_EPOCHS"):  # later epochs repeat the same operations
        monkeypatch.setattr(f"gpcd.members.node_network.{limit}", 10)
    data = "dataset._target_=cgi_graphs.load_noisy", "~dataset.neighbours", "noise=flip"
    short = "trainer.epochs=2", "samples=1", "rivals=true", "trainer.deterministic=true"
    assert command("causal_inference", f"out={tmp_path}", "device=cuda", *data, *short) == 0
