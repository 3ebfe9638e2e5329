import numpy as np
import pytest

from millsight.app.check import check_everything
from millsight.config.settings import Settings
from millsight.vision.pictures import encode_jpeg


@pytest.mark.parametrize(
    ("camera", "is_refused"),
    [
        ({"decision_line": [[100, 0], [100, 80]]}, False),
        ({"decision_line": [[900, 0], [900, 80]]}, True),
        ({"decision_line": [[150, 0], [150, 80]], "region": [0, 0, 100, 80]}, True),
    ],
)
def test_a_decision_line_must_cross_the_picture(tmp_path, camera, is_refused):
    source = tmp_path / "belt.jpg"
    source.write_bytes(encode_jpeg(np.full((80, 200, 3), 60, np.uint8)))
    cameras = {"belt": {"source": str(source), **camera}}
    findings = check_everything(Settings(cameras=cameras, data_dir=tmp_path / "data"))
    problems = [finding.detail for finding in findings if finding.status == "problem"]
    assert ["decision_line" in problem for problem in problems] == [True] * is_refused


def test_check_reads_the_file_that_set_up_wrote(millsight, tmp_path):
    (tmp_path / "millsight-data").mkdir()
    (tmp_path / "millsight-data/millsight.toml").write_text('[cameras.gate]\nsource = "gone"')
    assert "camera gate" in millsight("check", "--json", status=1).stdout
