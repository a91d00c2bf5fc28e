from pathlib import Path


def test_a_file_that_the_check_refuses_is_not_written(run, monkeypatch):
    run("init", "new")
    monkeypatch.chdir("new")
    run("build")
    before = Path("submission.py").read_bytes()
    result = run("submit", "--dry-run", "--gpu", "H10")
    assert result.exit_code == 1 and "H10 is no card" in result.stderr
    assert Path("submission.py").read_bytes() == before
