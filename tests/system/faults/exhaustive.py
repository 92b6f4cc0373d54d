"""Every fault, in every scenario. It takes long, so only scripts/test-faults runs it."""

import errno
import re

import pytest
from faults.judge import judging
from faults.scenarios import SCENARIOS
from faults.shortages import on_a_small_disk, starve_of_descriptors, starve_of_space

# Each launch has a time limit of its own.
pytestmark = [pytest.mark.timeout(0), pytest.mark.parametrize("scenario", SCENARIOS)]


def test_calls(box, scenario, record_property, pytestconfig):
    code = getattr(errno, pytestconfig.getoption("errno"))
    with judging(box, scenario, record_property) as judge:
        for call in judge.reference.calls():
            if re.search(pytestconfig.getoption("calls"), str(call)):
                judge.try_call(call, code)


def test_descriptors(box, scenario, record_property):
    with judging(box, scenario, record_property) as judge:
        starve_of_descriptors(judge)


@pytest.mark.parametrize("unit", ["blocks", "inodes"])
def test_disk(box, scenario, record_property, unit):
    def work():
        with judging(box, scenario, record_property) as judge:
            starve_of_space(judge, unit)

    on_a_small_disk(box, work)
