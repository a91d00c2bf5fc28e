"""From the text of Nsight Compute's report to a line for each kernel."""

import pytest

from cholkit.grade.profile.counters import DURATION, PEAKS, READ, add_up
from cholkit.grade.profile.names import MAX_LENGTH, short_name
from cholkit.grade.profile.ncu_csv import Launch, parse_launches

REPORT = f"""==PROF== Connected to process 7 (/usr/bin/python3)
==WARNING== A message, "with a stray quote

"ID","Process ID","Kernel Name","Block Size","{READ}","{DURATION}"
"","","","","Mbyte","UNIT"
"0","7","void a<1, 2>(float *, int)","(16, 16, 1)","1.50","1,234.5"
==PROF== Disconnected from process 7
"1","7","b","(32, 1, 1)","n/a","nan"
"2","7","cut sh"""


@pytest.mark.parametrize(("unit", "scale"), [("ns", 1), ("us", 1e3), ("msecond", 1e6)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_units_separators_messages_and_gaps_are_understood(unit, scale, newline):
    assert parse_launches(REPORT.replace("UNIT", unit).replace("\n", newline)) == [
        Launch("void a<1, 2>(float *, int)", {READ: 1.5e6, DURATION: 1234.5 * scale}),
        Launch("b", {}),
    ]


def test_amounts_are_summed_and_percentages_weighted_by_duration():
    launches = [
        Launch("unmeasured", {}),
        Launch("a", {DURATION: 100, READ: 5, PEAKS["L2"]: 80, PEAKS["DRAM"]: 10}),
        Launch("a", {DURATION: 300, PEAKS["L2"]: 0, PEAKS["DRAM"]: 30}),
    ]
    kernel, unmeasured = add_up(launches)
    assert (kernel.launches, kernel.total_ns, kernel.read_bytes) == (2, 400, None)
    assert (kernel.percent_of_peak["L2"], kernel.percent_of_peak["DRAM"]) == (20, 25)
    assert (kernel.highest, unmeasured.highest) == ("DRAM", None)


def test_the_part_of_the_sm_that_sets_its_throughput_is_named():
    (kernel,) = add_up([Launch("a", {PEAKS["SM"]: 70, PEAKS["issue"]: 70, PEAKS["tensor"]: 9})])
    assert kernel.highest == "issue"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void dataflow::kernel<2>(dataflow::Job)", "dataflow::kernel<2>"),
        ("void by_block::kernel<(int)4, (bool)1>(const float *)", "by_block::kernel<4, 1>"),
        ("void at::native::(anonymous namespace)::f<g(int)>(void (*)(int))", "f<g(int)>"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
        ("_update_panel", "_update_panel"),
        ("k" * 200, "k" * (MAX_LENGTH - 3) + "..."),
    ],
)
def test_names_are_shortened(name, short):
    assert short_name(name) == short
