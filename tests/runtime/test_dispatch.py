"""The dispatcher that the leaderboard's file, the library and any project share."""

import pytest
import torch

from cholkit.dispatch import Dispatcher, Engine, Key, Unserved
from cholkit.routing import Choice

TABLE = """
version = 2
axes = ["n"]
capability = 0
shared_memory = 0
route = [
  { n = [1, 4], engine = "small", settings = { key = 3 } },
  { n = [5, 8], engine = "absent" },
  { engine = "plain", settings = { key = 5 } },
]
"""


def dispatcher(plans=None, fallback=None, fixed=None, **small):
    def plan(at, /, key):
        if plans is not None:
            plans.append(at)
        if at.sizes == (4,):
            raise Unserved("too large")
        return lambda data: ("small", key)

    engines = {"small": Engine(plan, **small), "plain": lambda data, key=0: ("plain", key)}
    return Dispatcher({"any": TABLE}, engines, lambda data: (len(data),), fallback, fixed)


def test_a_plan_is_made_once_for_each_dtype_and_shape():
    run = dispatcher(plans := [])
    inputs = [torch.ones(2), torch.zeros(2), torch.ones(2).double(), torch.ones(3)]
    assert [run(data) for data in inputs] == [("small", 3)] * 4
    assert [plan[1:3] for plan in plans] == [
        (torch.float32, (2,)),
        (torch.float64, (2,)),
        (torch.float32, (3,)),
    ]
    assert run([0] * 9) == ("plain", 5)


@pytest.mark.parametrize(
    ("dtype", "n", "reason", "key"),
    [
        (torch.float32, 4, "too large", 7),
        (torch.float64, 2, "small does not serve torch.float64", 7),
        (torch.float32, 6, "this file was built without the engine absent", 0),
    ],
)
def test_another_engine_stands_in_and_the_plan_says_why(dtype, n, reason, key):
    small = {"dtypes": [torch.float32], "instead": Choice("plain", (("key", 7),))}
    plan = dispatcher(fallback=Choice("plain"), **small).plan(Key(-1, dtype, (n,)))
    assert (plan.engine, plan.reason, plan.run(None)) == ("plain", reason, ("plain", key))


@pytest.mark.parametrize("fallback", [None, Choice("small", (("key", 1),))])
def test_with_no_engine_left_the_cause_is_raised(fallback):
    with pytest.raises(Unserved, match="too large"):
        dispatcher(fallback=fallback)(torch.ones(4))


def test_the_tuner_gets_no_stand_in():
    def refuse(device):
        raise Unserved

    with pytest.raises(Unserved, match="too large"):
        dispatcher(fallback=Choice("plain")).engine(-1, "small", {"key": 1})(torch.ones(4))
    assert dispatcher(load=refuse).engine(-1, "small", {}) is None
    assert dispatcher().engine(-1, "absent", {}) is None


def test_a_fixed_setting_wins_over_the_route_and_the_tuner():
    run = dispatcher(fixed={"key": 0, "other": 1})
    assert run(torch.ones(2)) == run.engine(-1, "small", {"key": 9})(torch.ones(2)) == ("small", 0)
    assert run.route(-1, 9) == ("plain", {"key": 0})
