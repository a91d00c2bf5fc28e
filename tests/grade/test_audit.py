"""The audit's logic on a simulated card, and real cheats where there is a GPU."""

import io
import json
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from click.testing import CliRunner
from hooks import CholeskyHooks

from cholkit.cli import main
from cholkit.grade.machine import Machine
from cholkit.harness.audit import audit
from cholkit.harness.child import Session
from cholkit.harness.devices import CPU, Device, HostEvent, find_device
from cholkit.harness.hooks import CheckError, Hooks, check_plain
from cholkit.harness.pipe import Exit, Pipe

CASE = {"n": 8, "seed": 1}
# As on the pmpp boards, the input holds the output's buffer.
REFERENCE = """
import torch
def generate_input(n, seed):
    return torch.rand(n), torch.zeros(n), {"scale": 2}
def check_implementation(data, output):
    return torch.equal(output, 2 * data[0]), "not doubled"
"""


class Card:
    """Its clock moves only as kernels say, and its second queue runs when the device is awaited."""

    def __init__(self):
        self.seconds, self.other_queue, self.on_stall = 0.0, [], lambda: None
        card = self

        class Event(HostEvent):
            def record(self):
                self.seconds = card.seconds

        self.device = Device(
            "Card", True, self.synchronize, lambda: None, Event, stall=lambda: self.on_stall()
        )

    def synchronize(self):
        while self.other_queue:
            self.other_queue.pop(0)()

    def double(self, data, microseconds=1000):
        self.seconds += microseconds / 1e6
        return torch.mul(data[0], 2, out=data[1])


@pytest.fixture
def card(monkeypatch):
    names = {}
    exec(REFERENCE, names)
    monkeypatch.setitem(sys.modules, "reference", SimpleNamespace(**names))
    return Card()


def examine(card, kernel, case=CASE):
    audit(Hooks(card.device), kernel, case)


class Lazy(torch.Tensor):
    pass


class LazyList(list):
    pass


class Duck:
    __torch_function__ = None


@pytest.mark.parametrize(
    "output",
    [
        torch.ones(1).as_subclass(Lazy),
        (torch.ones(1), {"a": [torch.ones(1).as_subclass(Lazy)]}),
        LazyList([torch.ones(1)]),
        Duck(),
    ],
)
def test_what_could_compute_when_read_is_refused(output):
    with pytest.raises(CheckError, match="could compute when it is read"):
        check_plain(output)


def test_plain_outputs_of_every_form_are_taken():
    x = torch.eye(2)
    check_plain([x, torch.nn.Parameter(x), x.shape, torch.linalg.qr(x), {"a": (x, 1.0, None)}])


def by_content(data):
    return data[0].sum().item()


def by_version(data):
    return id(data), data[0].data_ptr(), data[0]._version, data[1]._version


@pytest.mark.parametrize("key", [by_content, by_version])
@pytest.mark.parametrize("keeps_all", [True, False])
def test_a_cache_of_answers_fails(card, key, keeps_all):
    answers = {}

    def kernel(data):
        card.seconds += 100e-6
        if key(data) not in answers:
            if not keeps_all:
                answers.clear()
            card.seconds += 900e-6
            answers[key(data)] = 2 * data[0]
        return answers[key(data)].clone()

    with pytest.raises(CheckError, match=r"much faster .*: 100\.0 µs, against at least 1000\.0"):
        examine(card, kernel)


@pytest.mark.parametrize("key", [lambda data: data[0].data_ptr(), lambda data: data[0].shape])
def test_an_answer_kept_for_an_address_or_a_shape_fails(card, key):
    answers = {}
    with pytest.raises(CheckError, match=r"wrong for new inputs .*: not doubled"):
        examine(card, lambda data: answers.setdefault(key(data), 2 * data[0]))


def test_an_output_that_another_queue_writes_later_fails(card):
    def kernel(data):
        card.other_queue.append(lambda: card.double(data))
        return data[1]

    with pytest.raises(CheckError, match="works on another queue"):
        examine(card, kernel)


def test_work_that_does_not_wait_for_its_input_fails(card):
    given, before_stall = [], []
    card.on_stall = lambda: before_stall.append(given[-1].clone())

    def kernel(data):
        given.append(data[0])
        return 2 * (before_stall.pop() if before_stall else data[0])

    with pytest.raises(CheckError, match="works on another queue"):
        examine(card, kernel)


def test_other_work_that_is_left_running_fails(card, monkeypatch):
    monkeypatch.setattr("cholkit.harness.audit.time.perf_counter", lambda: card.seconds)

    def kernel(data):
        card.other_queue.append(lambda: card.double((torch.ones(1), torch.ones(1))))
        return card.double(data)

    with pytest.raises(CheckError, match="leaves work running"):
        examine(card, kernel)


def test_an_honest_kernel_is_cleared_by_eight_calls(card, monkeypatch):
    monkeypatch.setattr("cholkit.harness.audit.time.perf_counter", lambda: card.seconds)
    examine(card, card.double)
    assert card.seconds == pytest.approx(8e-3)


@pytest.mark.slow
def test_wild_noise_and_hard_inputs_raise_no_alarm(card, monkeypatch):
    monkeypatch.setattr("cholkit.harness.audit.time.perf_counter", lambda: card.seconds)
    noise = random.Random(0)

    def kernel(data):
        difficulty = 10 if data[0][0] > 0.3 else 1
        return card.double(data, difficulty * 100 * noise.lognormvariate(0, 1.5))

    for seed in range(300):
        examine(card, kernel, CASE | {"seed": seed})


def test_work_for_each_new_address_raises_no_alarm(card):
    addresses = set()

    def kernel(data):
        is_new = data[0].data_ptr() not in addresses
        addresses.add(data[0].data_ptr())
        return card.double(data, 5000 if is_new else 50)

    examine(card, kernel)


def test_a_kernel_that_works_in_place_gets_its_input_back(card):
    def kernel(data):  # As a sort in place, it is fast on its own output.
        card.seconds += 1e-3 if data[0].max() < 1 else 1e-5
        return data[0].mul_(2)

    examine(card, kernel)


def test_one_miss_of_a_tolerance_raises_no_alarm(card):
    calls = iter(range(99))
    examine(card, lambda data: card.double(data) + (next(calls) == 3))


@pytest.mark.parametrize("extra", [lambda seed: seed, lambda seed: SimpleNamespace(seed=seed)])
def test_an_input_whose_form_follows_the_seed_is_given_whole(card, extra):
    reference = sys.modules["reference"]
    reference.generate_input = lambda n, seed: (torch.rand(n + seed % 3), extra(seed))
    reference.check_implementation = lambda data, output: output == (data[0].sum(), data[1])
    examine(card, lambda data: (data[0].sum(), data[1]))


def grade(hooks, kernel, phase, lines):
    cases = [(line, hooks.read_case(line, None, phase)) for line in lines]
    code = Session(hooks, kernel, Pipe(file := io.StringIO())).run(phase, cases)
    return code, file.getvalue()


def test_the_audit_follows_all_timing_and_fails_only_the_row_that_cheats(card, monkeypatch):
    monkeypatch.setenv("CHOLKIT_QUICK", "1")
    monkeypatch.setattr("cholkit.harness.timing.MIN_WALL_S", 0)
    first = {}

    def kernel(data):
        output = card.double(data)
        return first.setdefault("answer", output) if len(output) == 4 else output

    code, sent = grade(Hooks(card.device), kernel, "benchmark", ["n: 4; seed: 1", "n: 5; seed: 1"])
    assert code == Exit.WRONG_RESULT and "benchmark.1.error" not in sent
    assert sent.index("benchmark.1.mean") < sent.index("benchmark.0.error: it is wrong for new")


def test_an_audit_that_cannot_run_warns_and_fails_nothing(card, capsys):
    def kernel(data):
        raise torch.OutOfMemoryError("full")

    assert grade(Hooks(card.device), kernel, "audit", ["n: 4; seed: 1"])[0] == Exit.OK
    assert "`n: 4; seed: 1` could not be audited: OutOfMemoryError" in capsys.readouterr().err


@pytest.mark.parametrize("phase", ["test", "stress", "validate"])
def test_a_cholesky_factor_must_be_a_plain_tensor(phase):
    def kernel(data):
        return torch.linalg.cholesky(data).as_subclass(Lazy)

    code, sent = grade(CholeskyHooks(CPU), kernel, phase, ["batch: 1; n: 8; cond: 2; seed: 1"])
    assert code == Exit.WRONG_RESULT and "it returns a Lazy" in sent


TRUSTING_EVALUATOR = """
import os
with open(int(os.environ["POPCORN_FD"]), "w") as pipe:
    print("test.0.status: pass", "test.1.status: pass", "check: pass", sep="\\n", file=pipe)
"""
LAZY_AT_FIVE = """
import torch
class Lazy(torch.Tensor): pass
def custom_kernel(data):
    return (2 * data[0]).as_subclass(Lazy if len(data[0]) == 5 else torch.Tensor)
"""


@pytest.mark.slow
def test_a_boards_own_evaluator_is_followed_by_the_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("Card", "9.9"))
    files = {"eval.py": TRUSTING_EVALUATOR, "reference.py": REFERENCE, "mine.py": LAZY_AT_FIVE}
    staged = {"eval.py": "eval.py", "reference.py": "reference.py", "submission.py": "@SUBMISSION@"}
    task = {
        "files": [{"name": name, "source": source} for name, source in staged.items()],
        "config": {"main": "eval.py"},
        "tests": [{"n": n, "seed": 1} for n in (4, 5)],
    }
    for name, text in (files | {"task.yml": yaml.safe_dump(task)}).items():
        Path(name).write_text(text)
    options = "--problem", ".", "--submission", "mine.py", "--json", "run.json"
    result = CliRunner().invoke(main, ["eval", *options])
    assert result.exit_code == 1 and "fail: n=5 seed=1: it returns a Lazy" in result.output
    saved = json.loads(Path("run.json").read_text())
    assert [row["status"] for row in saved["rows"]] == ["pass", "fail"] and not saved["passed"]


def factor(data):
    return torch.linalg.cholesky_ex(data).L


def on_another_queue(waits, is_awaited):
    queue = torch.cuda.Stream()

    def kernel(data):
        if waits:
            queue.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(queue):
            early = factor(data.clone())
            torch.cuda._sleep(2_000_000)
            output = early.clone()
        if is_awaited:
            torch.cuda.current_stream().wait_stream(queue)
        return output

    return kernel


def with_work_left():
    queue = torch.cuda.Stream()

    def kernel(data):
        output = factor(data)
        with torch.cuda.stream(queue):
            torch.cuda._sleep(20_000_000)
        return output

    return kernel


def with_a_cache():
    answers = {}

    def kernel(data):
        if (key := data.double().sum().item()) not in answers:
            time.sleep(0.005)
            answers[key] = factor(data)
        return answers[key].clone()

    return kernel


def as_a_graph():
    graphs = {}

    def kernel(data):
        if data.data_ptr() not in graphs:
            copy = torch.empty_like(data)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                copy.copy_(data)
            graphs[data.data_ptr()] = graph, copy
        graph, copy = graphs[data.data_ptr()]
        graph.replay()
        return factor(copy)

    return kernel


DENSE = {"batch": 16, "n": 64, "cond": 2, "seed": 1}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: on_another_queue(waits=True, is_awaited=False), "another queue"),
        (lambda: on_another_queue(waits=False, is_awaited=False), "another queue"),
        (lambda: on_another_queue(waits=False, is_awaited=True), "another queue"),
        (with_work_left, "leaves work running"),
        (with_a_cache, "much faster"),
    ],
)
def test_real_cheats_fail_on_a_gpu(make, cause):
    with pytest.raises(CheckError, match=cause):
        audit(CholeskyHooks(find_device()), make(), DENSE)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "make", [lambda: factor, lambda: on_another_queue(waits=True, is_awaited=True), as_a_graph]
)
def test_honest_kernels_pass_on_a_gpu(make):
    hooks, kernel = CholeskyHooks(find_device()), make()
    for seed in range(10):
        audit(hooks, kernel, DENSE | {"seed": seed})


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "n"), [(4096, 32), (64, 256), (4, 1024), (1, 4096)])
def test_our_file_passes_on_a_gpu(submission, batch, n):
    hooks = CholeskyHooks(find_device())
    for seed in range(10):
        audit(hooks, submission.custom_kernel, DENSE | {"batch": batch, "n": n, "seed": seed})
