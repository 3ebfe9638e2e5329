import subprocess
import sys

import pytest


@pytest.mark.usefixtures("broker_tool")
def test_faults_change_no_log_load_or_alert(pytestconfig):
    """In a process of its own, since a trial sets up logging and limits the libraries' threads."""
    command = [sys.executable, "-m", "benchmarks.faults", "500", "15"]
    assert subprocess.run(command, cwd=pytestconfig.rootpath, check=False).returncode == 0
