import pytest

from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="package")
def stacks():
    return [draw_stack(seed, 30, (28, 56)) for seed in range(6)]
