from functools import partial

import pytest

from gpcd.errors import UserError
from gpcd.records.folders import Run, pin_data
from gpcd.records.identity import Identity
from gpcd.settings.checks import check_settings


def run_in(folder, work=lambda config, folder: {"answer": 42}, lr=0.1, device="cpu"):
    return Run(folder, Identity({"trainer": {"lr": lr}, "device": device}), work)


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


def placed(runs, schema, **given):
    """A run of the code whose settings are those of `schema`."""
    check = partial(check_settings, schema)
    identity = Identity(check({"runs": str(runs), **given}), check, {"": schema})
    return Run.placed(identity, ["../up", "/root"], lambda config, folder: {"w": config["w"]})


def first(runs, out=None, seed=0, w=1.0): ...
def other_default(runs, out=None, seed=0, w=-1.0): ...
def one_more(runs, out=None, seed=0, w=1.0, later=False): ...


def test_a_changed_default_is_another_run(tmp_path):
    old = placed(tmp_path, first)
    old.execute()
    assert old.folder.resolve().parents[2] == tmp_path.resolve()
    assert placed(tmp_path, other_default).execute()["w"] == -1
    assert placed(tmp_path, other_default).finished
    assert placed(tmp_path, other_default, w=1).folder == old.folder
    with pytest.raises(UserError, match=r"w was 1\.0, is -1\.0"):
        placed(tmp_path, other_default, out=str(old.folder)).execute()


def test_a_later_setting_orphans_no_run(tmp_path):
    placed(tmp_path, first, w=2).execute()
    assert placed(tmp_path, one_more, w=2).finished
    assert not placed(tmp_path, one_more, w=2, later=True).finished


def test_the_targets_of_a_strange_folder_are_not_imported():
    def check(config):
        pytest.fail("checking would import the stranger")

    claim = {"identity": {}, "config": {"seed": 0, "more": {"_target_": "stranger.f"}}}
    assert Identity({"seed": 0}, check).differences(claim)
