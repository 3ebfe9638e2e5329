import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from tests.support.broker import OwnBroker, can_start_broker

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_xdist_auto_num_workers(config):
    """The whole suite shares the cores. Tests that are named run in this process, to debug."""
    return 0 if config.option.file_or_dir else min(os.cpu_count(), 4)


def _from_environment(name, needed):
    if value := os.environ.get(name):
        return value
    pytest.skip(f"needs {needed}: set {name}")


@pytest.fixture(scope="session")
def photographs():
    return Path(_from_environment("MILLSIGHT_TEST_DATA", "the photographs")).resolve()


@pytest.fixture(scope="session")
def kafka_address():
    return _from_environment("MILLSIGHT_TEST_KAFKA", "a broker, from tests/support/kafka-broker")


@pytest.fixture(scope="session")
def millsight_command():
    return str(Path(sys.executable).with_name("millsight"))


@pytest.fixture
def millsight(millsight_command, tmp_path):
    """Run the installed command in an empty folder, as a user would."""

    def run(*arguments, status=0, **environment):
        finished = subprocess.run(
            [millsight_command, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | environment,
            timeout=600,
        )
        assert finished.returncode == status, finished.stderr
        return finished

    return run


@pytest.fixture
def own_broker(tmp_path, kafka_address):
    """Slow, so it is started only for those who have asked for the Kafka tests."""
    if not can_start_broker():
        pytest.skip("needs a broker that it may kill: run `tests/support/kafka-broker install`")
    with OwnBroker(tmp_path / "broker") as broker:
        yield broker
