import multiprocessing
import os
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings
from jinja2 import Environment, FileSystemBytecodeCache
from tests.support.broker import OwnBroker, can_start_broker
from tests.support.commands import COMMAND, run_forked, run_installed

from millsight.cli.options import claim_threads
from millsight.telemetry import health

# As every command does. The workers share the cores, and more threads would only spin.
claim_threads(None)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_xdist_auto_num_workers(config):
    """One more than the cores, since tests wait too. Named tests run in this process, to debug."""
    return 0 if config.option.file_or_dir else min(claim_threads(None) + 1, 4)


def pytest_collection_finish():
    imported = [name for name in sys.modules if name.startswith("millsight.")]
    multiprocessing.set_forkserver_preload(imported)


@pytest.fixture(autouse=True)
def _healthy_at_first():
    """Problems belong to the process, so one test would meet those of another."""
    health.note_elsewhere([])
    for problem in health.current():
        health.clear(problem.part)


@pytest.fixture(scope="session", autouse=True)
def _templates_compiled_once(tmp_path_factory):
    """Or each of some hundred dashboards would spend half a second on it."""
    cache = FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))
    with pytest.MonkeyPatch.context() as patch:
        cached = partial(Environment, bytecode_cache=cache)
        patch.setattr("millsight.dashboard.web.templates.Environment", cached)
        yield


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
    return COMMAND


def _command(runner, folder):
    def run(*arguments, status=0, **environment):
        finished = runner(list(map(str, arguments)), folder, os.environ | environment)
        assert finished.returncode == status, finished.stderr
        return finished

    return run


@pytest.fixture
def millsight(tmp_path):
    """Run the command in an empty folder."""
    return _command(run_forked, tmp_path)


@pytest.fixture
def installed_millsight(tmp_path):
    """The same from a cold start, with its own order of imports and its own hash seed."""
    return _command(run_installed, tmp_path)


@pytest.fixture
def own_broker(tmp_path, kafka_address):
    """Slow, so it is started only for those who have asked for the Kafka tests."""
    if not can_start_broker():
        pytest.skip("needs a broker that it may kill: run `tests/support/kafka-broker install`")
    with OwnBroker(tmp_path / "broker") as broker:
        yield broker
