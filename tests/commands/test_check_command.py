import torch
from command_line import command, refusal

from gpcd.nn import ARMAEncoder
from gpcd.timing import selfcheck


def test_a_sound_machine_passes_and_is_timed(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)  # which takes a minute
    report = tmp_path / "check.md"
    assert command("check", f"out={report}", "graphs=300", "repeats=1", "device=cpu") == 0
    text = report.read_text(encoding="utf-8")
    assert text.count("\nok ") + text.count("skipped") == 14 and "FAILED" not in text
    assert text.count("note   An epoch") == 3
    assert "- torch: " in text


def test_a_wrong_gradient_and_a_crash_are_reported(tmp_path, monkeypatch):
    on_batch = ARMAEncoder.on_batch

    def wrong(*arguments):
        out = on_batch(*arguments)
        return 2 * out - out.detach()

    monkeypatch.setattr(ARMAEncoder, "on_batch", wrong)
    monkeypatch.setattr(selfcheck, "_ENCODERS", ["arma"])
    monkeypatch.setattr(selfcheck, "STOCK_LAYERS", {})
    monkeypatch.setattr(selfcheck, "_network", None)
    for name in ("_varied", "_intervenes", "_classifies_nodes", "_embeds"):
        monkeypatch.setattr(selfcheck, name, lambda *_, **__: (None, "left out"))
    report = tmp_path / "check.md"
    assert "3 check(s) failed" in refusal("check", f"out={report}", "graphs=300", "device=cpu")
    assert "FAILED Outputs and gradients: arma" in report.read_text(encoding="utf-8")
    assert "TypeError" in report.read_text(encoding="utf-8")
