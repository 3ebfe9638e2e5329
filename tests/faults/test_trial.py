from tests.faults.trial import differences, run_trial


async def test_faults_change_no_log_load_or_alert(own_broker, tmp_path):
    try:
        expected, actual = await run_trial(tmp_path, own_broker, 500, 15)
    finally:
        # pytest shows this only if the test fails. The files stay in its temporary folder too.
        for log in sorted(tmp_path.glob("*.log")):
            print(f"--- {log}", log.read_text()[-4000:], sep="\n")
    assert differences(expected, actual) == []
