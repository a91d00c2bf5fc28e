"""cholkit as a user installs it: a wheel, far from the checkout."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from cholkit import __version__
from cholkit.build_spec import BuildSpec
from cholkit.bundle.build import bundle
from cholkit.prebuilt import prebuilt_key
from cholkit.project.runtime.embedded import EXTENSIONS

ROOT = Path(__file__).resolve().parents[1]
pytestmark = pytest.mark.slow


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (wheel,) = folder.glob("*.whl")
    target = folder / "site packages"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", target, wheel)
    return target


@pytest.fixture
def installed(site, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(site)}
    return lambda *args: run(sys.executable, *args, cwd=tmp_path, env=environment)


def test_the_wheel_adds_one_top_level_package(site):
    names = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert names == {"bin", "cholkit"}


def requirements(site, extra, platform):
    (package,) = importlib.metadata.distributions(name="cholkit", path=[str(site)])
    machine = {"extra": extra, "sys_platform": platform}
    wanted = [Requirement(line) for line in package.requires]
    return {r.name: str(r.specifier) for r in wanted if not r.marker or r.marker.evaluate(machine)}


@pytest.mark.parametrize("extra", ["linalg", "eval"])
def test_an_extra_brings_nvcc_and_leaves_versions_to_torch_and_the_user(site, extra):
    on_linux = requirements(site, extra, "linux")
    assert [name for name, versions in on_linux.items() if "==" in versions] == ["kernelguard"]
    assert on_linux["cuda-toolkit"] == on_linux["nvidia-cuda-nvcc"] == ""
    assert on_linux.get("triton") == {"linalg": None, "eval": ""}[extra]
    for platform in ("win32", "darwin"):
        names = " ".join(requirements(site, extra, platform))
        assert "torch" in names and "cuda" not in names and "triton" not in names


def test_a_wheel_of_kernels_from_the_checkout_fits_the_installed_package(installed):
    script = """if True:
        from cholkit.build_spec import BuildSpec
        from cholkit.prebuilt import prebuilt_key
        from cholkit.project.runtime.embedded import EXTENSIONS
        print(*(prebuilt_key(BuildSpec(**each)) for each in EXTENSIONS.values()))"""
    here = [prebuilt_key(BuildSpec(**each)) for each in EXTENSIONS.values()]
    assert installed("-c", script).split() == here


def test_the_installed_package_uses_its_own_copy_of_the_project(site, installed):
    found = installed("-c", "from cholkit.paths import default_project; print(default_project())")
    assert Path(found.strip()) == site / "cholkit" / "project"


def test_the_installed_build_writes_the_same_bytes_here(site, installed, tmp_path):
    packaged = site / "cholkit" / "project" / "submission.py"
    stamp = packaged.stat().st_mtime_ns
    installed(site / "bin" / "cholkit", "build")
    assert (tmp_path / "submission.py").read_bytes() == (ROOT / "submission.py").read_bytes()
    assert packaged.stat().st_mtime_ns == stamp


def test_the_installed_build_writes_the_library_alone(site, installed, tmp_path):
    installed(site / "bin" / "cholkit", "build", "--profile", "library")
    assert (tmp_path / "build" / "library.py").read_bytes() == bundle(ROOT, "library")
    assert not (tmp_path / "submission.py").exists()


def test_the_installed_evaluator_grades_the_packaged_submission(site, installed):
    assert "2x32" in installed(site / "bin" / "cholkit", "eval", "--shape", "2x32")


def test_the_installed_package_starts_a_project_that_builds(site, installed, tmp_path):
    installed(site / "bin" / "cholkit", "init", "new")
    assert bundle(tmp_path / "new") == bundle(ROOT / "examples" / "vectorsum_v2")


def test_the_wheel_holds_every_file_of_the_starters(site):
    names = [path.relative_to(ROOT) for path in (ROOT / "templates/starter").rglob("*.j2")]
    assert names and [n for n in names if not (site / "cholkit/project" / n).is_file()] == []


def test_the_installed_tuner_starts_its_worker(site, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, site / "bin" / "cholkit", "tune"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "tuning needs a GPU" in done.stderr
    assert not (site / "cholkit" / "project" / "build").exists()


def test_the_installed_package_hands_out_the_cholesky_sources(site, installed, tmp_path):
    installed(site / "bin" / "cholkit", "init", "--board", "cholesky", "mine")
    assert bundle(tmp_path / "mine") == (ROOT / "submission.py").read_bytes()
    assert (tmp_path / "mine/task.py").is_file()


def test_the_installed_command_lists_its_commands_without_torch(installed):
    script = """if True:
        import sys
        sys.modules.update(torch=None, triton=None)
        from cholkit.cli import main
        main(["--help"])"""
    assert "selftest" in installed("-c", script)


def test_the_installed_command_knows_its_version(site, installed):
    assert installed(site / "bin" / "cholkit", "--version").split()[-1] == __version__


def test_the_installed_build_renders_templates_and_supplies_the_loader(site, installed, tmp_path):
    files = {
        "submission.toml": 'version = 1\nleaderboard = "x"\ngpu = "L4"\nvariables.n = 7\n'
        'python.entry = "main.py"\ncuda.source = "k.cu.j2"\n',
        "main.py": "from cholkit.loader import load_extension as custom_kernel\n",
        "k.cu.j2": "int n = {{ n }};\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    installed(site / "bin" / "cholkit", "build")
    built = (tmp_path / "submission.py").read_bytes()
    assert b"int n = 7;" in built and b"# ---- begin cholkit/loader.py" in built
    assert built == bundle(tmp_path)


def test_the_installed_library_needs_no_bundler_and_takes_no_top_level_name(installed, tmp_path):
    (tmp_path / "runtime.py").write_text("raise ImportError('this is the program\\'s own')")
    script = """if True:
        import sys, torch, triton
        before = set(sys.modules)
        import cholkit.linalg

        print(cholkit.linalg.cholesky(4 * torch.eye(2)).tolist())
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        unwanted = "black click jinja2 kernelguard kernels_triton rich runtime yaml"
        print(added & set(unwanted.split()))"""
    assert installed("-c", script) == "[[2.0, 0.0], [0.0, 2.0]]\nset()\n"
