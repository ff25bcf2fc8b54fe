import pytest

from gpcd.errors import UserError
from gpcd.records.folders import Run, derived_folder, pin_data


def run_in(folder, work=lambda config, folder: {"answer": 42}, lr=0.1, device="cpu"):
    return Run(folder, {"trainer": {"lr": lr}, "device": device}, {"trainer": {"lr": lr}}, work)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def breaks(config, folder):
    raise RuntimeError("no luck")


def test_a_finished_run_is_not_done_again_even_on_another_device(tmp_path):
    record = run_in(tmp_path).execute()
    assert record["answer"] == 42
    assert run_in(tmp_path, breaks, device="cuda").execute() == record


@pytest.mark.parametrize("finished", [True, False])
def test_a_different_config_never_overwrites_a_run(tmp_path, finished):
    run_in(tmp_path).execute()
    if not finished:
        (tmp_path / "result.json").rename(tmp_path / "checkpoint.pt")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"trainer\.lr was 0\.1, is 0\.2"):
        run_in(tmp_path, lr=0.2).execute()
    assert contents(tmp_path) == before


def test_a_run_that_failed_before_any_work_gives_up_its_folder(tmp_path):
    with pytest.raises(RuntimeError):
        run_in(tmp_path, breaks).execute()
    assert run_in(tmp_path).failure == "RuntimeError: no luck"
    mended = run_in(tmp_path, lr=0.2)
    mended.execute()
    assert mended.finished
    assert mended.failure is None


def test_other_peoples_files_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(UserError, match="holds files but no run"):
        run_in(tmp_path).execute()
    with pytest.raises(UserError, match="Cannot write to"):
        run_in(tmp_path / "thesis.tex").execute()
    assert contents(tmp_path) == {"thesis.tex": b"mine"}


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    def starts_another(config, folder):
        with pytest.raises(UserError, match="Another process is running"):
            run_in(folder).execute()
        return {"refused": True}

    assert run_in(tmp_path, starts_another).execute()["refused"]


def test_a_run_does_not_go_on_with_other_data(tmp_path):
    pin_data(tmp_path, "first")
    pin_data(tmp_path, "first")
    with pytest.raises(UserError, match="The data has changed"):
        pin_data(tmp_path, "second")


def test_a_derived_folder_follows_the_identity_and_stays_under_the_root(tmp_path):
    def folder(identity):
        return derived_folder(str(tmp_path), ["../up", "/root"], 3, identity)

    assert folder({"a": 1, "b": 2}) == folder({"b": 2, "a": 1}) != folder({"a": 1, "b": 3})
    assert folder({}).resolve().parents[2] == tmp_path.resolve()
