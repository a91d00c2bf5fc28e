"""`cholkit build`, and the committed submission."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cholkit.stamp import stamped

ROOT = Path(__file__).resolve().parents[2]


def python(code, *args):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def cholkit_without(packages, *args):
    block = f"import sys; sys.modules.update(dict.fromkeys({packages}))"
    return python(f"{block}; from cholkit.cli import main; main()", *args)


@pytest.mark.slow
def test_the_committed_submission_is_current(tmp_path):
    command = [sys.executable, ROOT / "build_submission.py", "--check"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, f"{result.stderr}Run `make submission`."


def test_the_output_goes_into_the_project_by_default(project, cholkit, monkeypatch):
    output = project.root / "submission.py"
    assert cholkit("build", project.root).exit_code == 0
    assert output.read_text() == project.build()

    output.unlink()
    monkeypatch.chdir(project.root)
    assert cholkit("build").exit_code == 0
    assert output.read_text() == project.build()


def test_check_tells_missing_current_and_stale_apart(project, cholkit, tmp_path):
    output = tmp_path / "new folder" / "out.py"
    build = ("build", project.root, "-o", output)
    missing = cholkit(*build, "--check")
    assert missing.exit_code == 1 and "is missing" in missing.stderr

    cholkit(*build)
    built = output.read_bytes()
    assert cholkit(*build, "--check").exit_code == 0

    project.replace("cu/api.cu", "42", "43")
    stale = cholkit(*build, "--check")
    assert stale.exit_code == 1 and "is stale" in stale.stderr
    assert output.read_bytes() == built


def test_a_refused_build_keeps_the_previous_output(project, cholkit):
    output = project.root / "submission.py"
    output.write_text("previous")
    project.replace("cu/api.cu", "42", "stream")
    result = cholkit("build", project.root)
    assert result.exit_code == 1 and "cu/api.cu:2: " in result.stderr
    assert output.read_text() == "previous"


def test_a_failed_write_keeps_the_previous_output(project, cholkit, monkeypatch):
    output = project.root / "submission.py"
    output.write_bytes(previous := stamped(b"previous\n"))
    before = set(project.root.iterdir())

    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    result = cholkit("build", project.root)
    assert result.exit_code == 1 and "No space left" in result.stderr
    assert output.read_bytes() == previous
    assert set(project.root.iterdir()) == before


@pytest.mark.parametrize("name", [".", "absent"])
def test_a_folder_without_a_manifest_is_refused(cholkit, tmp_path, name):
    result = cholkit("build", tmp_path / name)
    assert result.exit_code == 1 and "has no submission.toml" in result.stderr


@pytest.mark.slow
def test_building_needs_no_torch(project):
    result = cholkit_without(["torch", "triton"], "build", project.root)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "name", ["app/entry.py", "cu/../app/helper.py", "routes/sm_90.toml", "submission.toml"]
)
def test_the_output_never_replaces_a_source(project, cholkit, name):
    source = project.root / name
    before = source.read_text()
    result = cholkit("build", project.root, "-o", source)
    assert result.exit_code == 1 and "is a source of this build" in result.stderr
    assert source.read_text() == before


def test_an_entry_named_like_the_output_survives(project, cholkit):
    project.write({"submission.py": "custom_kernel = abs\n"})
    project.replace("submission.toml", "app/entry.py", "submission.py")
    assert "name another output with -o" in cholkit("build", project.root).stderr
    assert (project.root / "submission.py").read_text() == "custom_kernel = abs\n"


@pytest.mark.parametrize(
    ("options", "name"), [((), "submission.py"), (("--profile", "free"), "build/free.py")]
)
def test_the_built_in_project_replaces_only_generated_files(
    project, cholkit, tmp_path, monkeypatch, options, name
):
    with (project.root / "submission.toml").open("a") as file:
        file.write('[profiles.free]\nleaderboard = false\nexports = ["custom_kernel"]\n')
    monkeypatch.setattr("cholkit.paths.builtin_project", lambda: project.root)
    monkeypatch.chdir(tmp_path)
    assert "builds the built-in Cholesky entry" in cholkit("build", *options).stderr
    project.replace("cu/api.cu", "42", "43")
    assert cholkit("build", *options).exit_code == 0 and "return 43" in Path(name).read_text()

    Path(name).write_text("mine")
    assert "cholkit did not write" in cholkit("build", *options).stderr
    assert Path(name).read_text() == "mine"
    assert cholkit("build", *options, "-o", name).exit_code == 0


@pytest.mark.parametrize("command", ["build", "tune"])
def test_a_subfolder_points_to_its_project(project, cholkit, monkeypatch, command):
    monkeypatch.chdir(project.root / "app")
    result = cholkit(command)
    assert result.exit_code == 1 and f"inside the project {project.root};" in result.stderr


def test_check_accepts_a_checkout_with_crlf_and_a_build_restores_the_bytes(project, cholkit):
    output, built = project.root / "submission.py", project.build().encode()
    output.write_bytes(built.replace(b"\n", b"\r\n"))
    assert cholkit("build", project.root, "--check").exit_code == 0
    cholkit("build", project.root)
    assert output.read_bytes() == built


@pytest.mark.slow
def test_an_ascii_locale_builds_the_same_bytes(project, monkeypatch):
    (project.root / "routes/sm_90.toml").rename(project.root / "routes/café.toml")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    result = cholkit_without([], "build", project.root)
    assert result.returncode == 0, result.stderr
    assert (project.root / "submission.py").read_bytes() == project.build().encode()


def test_another_gpu_changes_the_directive_the_constant_and_the_templates(project, cholkit):
    project.write({"app/helper.py.j2": "#!POPCORN gpu B200\ndouble = '{{ target_gpu }}'\n"})
    (project.root / "app/helper.py").unlink()
    assert cholkit("build", project.root, "--gpu", "L4").exit_code == 0
    text = (project.root / "submission.py").read_text()
    assert "#!POPCORN gpu L4\n" in text and 'TARGET_GPU = "L4"' in text and "B200" not in text
    assert "is not the name of a gpu" in cholkit("build", project.root, "--gpu", 'L4"').stderr


@pytest.mark.parametrize("name", ["submission.py", "other.py"])
@pytest.mark.parametrize("edit", [lambda _: "mine\n", lambda text: text.replace("2 *", "3 *")])
def test_a_build_keeps_a_copy_of_the_users_file(project, cholkit, name, edit):
    output = project.root / name
    output.write_text(mine := edit(project.build()))
    options = [] if name == "submission.py" else ["-o", output]
    assert "is edited" in cholkit("build", project.root, *options, "--check").stderr
    result = cholkit("build", project.root, *options)
    assert result.exit_code == 0 and output.read_text() == project.build()
    assert Path(result.stderr.partition(" kept as ")[2].strip()).read_text() == mine


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_checked_out_file_is_replaced_in_silence(project, cholkit, newline):
    (project.root / "submission.py").write_text(project.build(), newline=newline)
    project.replace("cu/api.cu", "42", "43")
    result = cholkit("build", project.root)
    assert (result.exit_code, result.stderr) == (0, "")
    assert not (project.root / ".cholkit").exists()


def test_a_script_learns_what_was_built(project, cholkit):
    def build(*options):
        return json.loads(cholkit("build", project.root, "--json", "-", *options).stdout)

    steps = [build("--check"), build(), build()]
    found = [(each["ok"], each["result"]["state"], each["result"]["written"]) for each in steps]
    assert found == [(False, "missing", False), (True, "missing", True), (True, "current", False)]
    data = Path(steps[1]["result"]["file"]).read_bytes()
    assert steps[1]["result"]["sha256"] == hashlib.sha256(data).hexdigest()

    project.replace("cu/api.cu", "42", "stream")
    (violation,) = build()["result"]["violations"]
    assert (violation["file"], violation["line"]) == ("cu/api.cu", 2)


def test_a_script_learns_each_rule_that_a_file_breaks(cholkit, tmp_path):
    def lint(text):
        (file := tmp_path / "k.py").write_text(f"custom_kernel = abs\n{text}")
        document = json.loads(cholkit("lint", file, "--json", "-").stdout)
        return document["ok"], [each["line"] for each in document["result"]["violations"]]

    assert lint("") == (True, [])
    assert lint("# upstream\n\n# streams\n") == (False, [2, 4])


def test_the_json_does_not_replace_the_build(project, cholkit):
    output = project.root / "submission.py"
    result = cholkit("build", project.root, "--json", output)
    assert "would overwrite" in result.stderr and output.read_text() == project.build()
