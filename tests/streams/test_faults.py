from benchmarks.faults.injections import EVERY_FAULT
from benchmarks.faults.trial import run_trial


async def test_faults_change_no_log_load_or_alert(own_broker, tmp_path):
    expected, actual = await run_trial(tmp_path, own_broker, 500, EVERY_FAULT[:15])
    assert all(expected.values())
    assert actual == expected
