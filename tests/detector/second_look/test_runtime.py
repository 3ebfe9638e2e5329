import subprocess
import sys

LOAD = "from millsight.detector.second_look import runtime as r; r.load_network(r.OUTLINE_FILE)"


def test_onnx_runtime_keeps_no_device_id_or_events_to_send(tmp_path):
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", LOAD], env=home, check=True)
    assert not list(tmp_path.rglob(".onnxruntime"))
