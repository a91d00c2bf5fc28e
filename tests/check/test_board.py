"""The board's cards, its deadline, and the size that reaches a runner through GitHub."""

import random

import pytest

from cholkit.check import entry as checking
from tests.check.findings import said


@pytest.fixture(autouse=True)
def no_child(monkeypatch):
    monkeypatch.setattr(checking, "dry_run", lambda *_: [])


def close(entry):
    listing = entry.root / "problems/practice.yaml"
    listing.write_text(listing.read_text().replace("2100", "2020"))


def test_an_open_board_passes(entry):
    assert said(entry.check("upload"), "copy") == ["passed: copy is open on H100"]


@pytest.mark.parametrize("gpu", ["H10", "A100"])
def test_a_card_that_the_board_does_not_list_fails(entry, gpu):
    assert entry.check(gpu=gpu).failure == f"copy has no card {gpu}; it has H100, NVIDIA, MI300"


def test_a_closed_board_stops_only_an_upload(entry):
    close(entry)
    assert entry.check("upload").failure.startswith("copy closed at 2020-01-01 06:59 UTC")
    assert said(entry.check("build"), "copy")[0].startswith("warning: copy closed")
    assert entry.check("local", "A100").findings == []


def test_without_a_clone_only_a_card_that_nobody_has_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known, unknown = (checking.check_file(b"", "a.py", "copy", g, "upload") for g in ("L4", "H10"))
    assert [each.status for each in known.findings] == ["unchecked"]
    assert unknown.failure.startswith("H10 is no card of the leaderboard's")


def test_a_file_takes_the_problem_of_a_project_for_its_board(entry, monkeypatch):
    close(entry)
    monkeypatch.chdir(entry.root)
    assert "closed" in checking.check_file(b"", "a.py", "copy", "H100", "upload").failure
    assert not checking.check_file(b"", "a.py", "other", "H100", "upload").failure


@pytest.mark.slow
def test_the_problems_files_count_towards_the_size_on_github(entry):
    def noise(seed):
        draw = random.Random(seed)
        return "".join(f"# {draw.randbytes(30).hex()}\n" for _ in range(900))

    entry.write({"entry.py": noise(1) + "custom_kernel = abs\n"})
    assert not entry.check(gpu="NVIDIA").failure
    entry.write({"problems/copy/reference.py": noise(2)})
    assert entry.check(gpu="NVIDIA").failure.startswith("submission.py is too large")
    assert entry.check(gpu="MI300").failure and not entry.check(gpu="H100").failure


def test_cuda_for_a_card_with_no_known_target_is_never_called_compiled(entry):
    entry.configure('cuda.source = "k.cu"')
    entry.write({"k.cu": "int k;"})
    assert "cannot be compiled for MI300; known cards" in entry.check(gpu="MI300").failure
    assert said(entry.check("upload", "MI300"), "submission.py")[-1].startswith("unchecked")
