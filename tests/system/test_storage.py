from pathlib import Path

import pytest
import torch

from gpcd.errors import UserError
from gpcd.system.limits import within_memory
from gpcd.system.storage import read_tensors, write_tensors, write_text


def test_one_changed_byte_of_a_weight_is_refused(tmp_path):
    write_tensors(
        path := tmp_path / "model.pt", {"weight": torch.full((64,), 7, dtype=torch.uint8)}
    )
    path.write_bytes(path.read_bytes().replace(b"\7" * 64, b"\7" * 63 + b"\6"))
    with pytest.raises(UserError, match=r"is damaged.*force=true"):
        read_tensors(path)


def test_a_file_that_another_program_holds_is_named_and_kept(tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Access is denied")

    write_text(path := tmp_path / "labels.csv", "old")
    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(UserError, match="Close any program"):
        write_text(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_cannot_fit_gets_one_message_with_its_size():
    with pytest.raises(UserError, match=r"does not fit in memory: a further \d+"), within_memory():
        torch.empty(2**58)
