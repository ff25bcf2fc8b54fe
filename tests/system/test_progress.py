"""Long steps say that they go on."""

import itertools
import logging

from gpcd.system import progress


def test_a_log_gets_a_line_after_two_seconds_and_then_every_fifteen(monkeypatch, caplog):
    clock = itertools.count()
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    monkeypatch.setattr(logging.getLogger("gpcd"), "propagate", True)
    now = next(clock)
    with caplog.at_level(logging.INFO, "gpcd"):
        for _ in progress.progress(range(25), "Embedding"):
            now = next(clock)
    assert caplog.messages == ["Embedding: 12%", "Embedding: 76%"]
