"""`stress`: its plan, its inputs and its verdicts. It uses a GPU if there is one."""

import io
import json
import shlex
import subprocess
import sys

import pytest
import torch
from declaration import DECLARATION
from declaration.stress_plan import case_name, parse_case_name, stress_cases
from hooks import CholeskyHooks
from inputs import FAMILIES, generate_input
from stress_inputs import PLAIN_FAMILIES, STRESS_FAMILIES, generate_stress_input

from cholkit.formats.cases import spec_line
from cholkit.formats.results import Phase, Row, Run, Status
from cholkit.grade.problem import Problem
from cholkit.grade.protocol import Transcript
from cholkit.grade.sweep_report import sweep_notes
from cholkit.harness.child import Session
from cholkit.harness.devices import CPU, find_device
from cholkit.harness.pipe import Pipe
from cholkit.paths import builtin_project

FOLDER = builtin_project() / "eval"


def to_tf32(values):
    return ((values.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def blocked(rounding, dtype=torch.float32, width=64):
    """A right-looking factorization, whose updates see rounded operands."""

    def kernel(data):
        work = data.to(dtype, copy=True)
        for start in range(0, data.shape[-1], width):
            block, rest = slice(start, start + width), slice(start + width, None)
            corner = torch.linalg.cholesky_ex(work[:, block, block]).L
            panel = torch.linalg.solve_triangular(corner, work[:, rest, block].mT, upper=False).mT
            work[:, block, block], work[:, rest, block] = corner, panel
            work[:, rest, rest] -= rounding(panel) @ rounding(panel).mT
        return work.tril().float()

    return kernel


def stress(kernel, cases, hardware=None):
    file = io.StringIO()
    hooks = CholeskyHooks(hardware or find_device())
    parsed = [(line, hooks.read_case(line, None, "stress")) for line in map(spec_line, cases)]
    Session(hooks, kernel, Pipe(file)).run("stress", parsed)
    phase = Phase(name="stress", rows=[Row(case=case) for case in cases])
    transcript = Transcript(phase, DECLARATION.metrics, 0, lambda index: None)
    for line in file.getvalue().splitlines():
        transcript.feed(line)
    return phase.rows


def notes(phase, program):
    run = Run(submission="a.py", mode="stress")
    return sweep_notes(run, phase, DECLARATION, DECLARATION.modes["stress"].sweep, program)


def test_plan_covers_the_ranked_shapes_and_the_families():
    cases = stress_cases()
    assert len({case_name(case) for case in cases}) == len(cases) >= 600
    shapes = {(case["batch"], case["n"]) for case in cases}
    assert shapes >= {(case["batch"], case["n"]) for case in Problem.load(FOLDER).benchmarks}
    kinds = {(case["case"], case["cond"]) for case in cases}
    assert kinds >= {(family, cond) for family in FAMILIES for cond in range(2, 9)}
    assert set(PLAIN_FAMILIES) <= {family for family, _ in kinds} <= set(STRESS_FAMILIES)


def test_shape_filters_without_changing_a_case():
    wanted = [case for case in stress_cases() if (case["batch"], case["n"]) == (64, 256)]
    assert wanted and stress_cases([(64, 256), (64, 256)]) == wanted
    assert {(case["batch"], case["n"]) for case in stress_cases([(5, 77)])} == {(5, 77)}


@pytest.mark.parametrize("family", PLAIN_FAMILIES)
def test_inputs_are_symmetric_definite_and_repeatable(device, family):
    for n in (1, 2, 37):
        spec = parse_case_name(f"3x{n}:{family}:2:5")
        matrix = generate_stress_input(spec)
        assert (matrix.shape, matrix.dtype) == ((3, n, n), torch.float32)
        assert matrix.device.type == device and matrix.is_contiguous()
        assert torch.equal(matrix, generate_stress_input(spec))
        assert torch.allclose(matrix, matrix.mT, rtol=1e-6, atol=0)
        assert not torch.linalg.cholesky_ex(matrix).info.any()


def test_mixed_batch_has_one_hard_matrix(device):
    mixed = generate_stress_input(parse_case_name("5x8:dense+constant-1.12:2:7"))
    changed = (mixed != generate_input(5, 8, 2, 7)).flatten(1).any(1)
    assert changed.tolist() == [False, False, True, False, False]
    assert torch.allclose(mixed[2], 1.12 * (0.95 + 0.05 * torch.eye(8, device=device)))


@pytest.mark.slow
def test_tf32_updates_fail_where_accurate_ones_pass(device, monkeypatch):
    monkeypatch.setenv("CHOLKIT_ANY_SIZE", "1")
    cases = stress_cases([(3, 257)])
    accurate = stress(blocked(lambda panel: panel, torch.float64), cases)
    counted = [row for row in accurate if row.status is not Status.UNCOUNTED]
    assert len(counted) > 0.8 * len(cases)
    # At cond 7 and 8 a matrix may be indefinite by roundoff, and torch pass it by luck.
    assert all(row.status is not Status.FAIL for row in counted if row.case["cond"] < 7)
    assert 0 < max(row.metrics.get("units", 0) for row in counted) < 1

    rounded = stress(blocked(to_tf32), cases)
    failed = {row.case["case"] for row in rounded if row.status is Status.FAIL}
    assert failed >= {"lowrank", "spectrum", "rbf", "dense+lowrank"}
    ranked_kind = [row for row in rounded if (row.case["case"], row.case["cond"]) == ("dense", 2)]
    assert [row.status in (Status.PASS, Status.TORCH) for row in ranked_kind] == [True]


def test_case_that_torch_fails_does_not_count(device):
    (row,) = stress(lambda data: 1 / 0, [parse_case_name("2x32:lowrank:12:1")])
    assert row.status is Status.UNCOUNTED and "torch fails" in row.message


def test_large_case_is_left_out_without_a_gpu(monkeypatch):
    monkeypatch.delenv("CHOLKIT_ANY_SIZE", raising=False)
    rows = stress(lambda data: 1 / 0, stress_cases([(1, 32768)]), CPU)
    (note,) = notes(Phase(name="stress", rows=rows), [])
    assert note.startswith("not run: 1x32768: without a GPU")


def test_narrow_pass_and_crash_get_a_command():
    case = parse_case_name("1x8:grid:2:3")
    rows = [
        Row(case=case, status=Status.PASS, units=15),
        Row(case=case, status=Status.PASS, units=16),
    ]
    phase = Phase(name="stress", rows=[*rows, Row(case=case, status=Status.CRASH)], error="killed")
    command = "  cholkit eval stress --submission a.py --case 1x8:grid:2:3"
    assert notes(phase, ["cholkit", "eval"]) == [
        "narrow pass: 1x8:grid:2:3: 16 units",
        command,
        "crash: 1x8:grid:2:3: killed",
        command,
        "worst residual: 16 units; 1 over 15",
    ]


@pytest.mark.slow
def test_printed_command_repeats_the_failure(device, tmp_path):
    source = "import torch\ndef custom_kernel(a): return torch.linalg.cholesky(a).half().float()"
    (tmp_path / "it's mine.py").write_text(source)

    def run(*command):
        done = subprocess.run([*command, "--json", "out.json"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 1, done.stderr
        return done.stdout.decode(), json.loads((tmp_path / "out.json").read_text())["rows"]

    options = ["--submission", "it's mine.py", "--shape", "2x17", "--seed", "9", "--quick"]
    text, rows = run(sys.executable, FOLDER / "run.py", "stress", *options)
    failed = [row for row in rows if row["status"] == "fail"]
    commands = [line for line in text.splitlines() if " --case " in line]
    assert len(commands) >= len(failed) > 0 and "worst units" in text
    (command,) = (line for line in commands if line.endswith(case_name(failed[0]["case"])))
    assert failed[0]["units"] > 20
    assert run(*shlex.split(command), "--quick")[1] == failed[:1]
