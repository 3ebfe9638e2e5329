import json

import numpy as np

from millsight.simulator.ends import draw_end
from millsight.vision.crops import cut_end, encode_crop


def save_logs(folder, species, views=1):
    random = np.random.default_rng(len(species))
    for number, name in enumerate(species):
        end = draw_end(random, 150, name)
        crop = encode_crop(cut_end(end.picture, (*end.truth.centre, 145, 145, 0)))
        for view in range(views):
            file = folder / (f"{number}/{view}.jpg" if views > 1 else f"{number}.jpg")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(crop)


def test_each_load_gets_a_verdict_and_a_bad_picture_is_named(millsight, species_model, tmp_path):
    save_logs(tmp_path / "loads/L1", ["frostfir"] * 12, views=2)
    save_logs(tmp_path / "loads/l2", ["emberoak"] * 10 + ["amberpine"] * 10)
    save_logs(tmp_path / "loads/L3", ["amberpine"] * 8)
    save_logs(tmp_path / "loads/L5", ["amberpine"])
    rows = "Load ID;Species;Length\nL1;FROSTFIR\nL2;emberoak\nL3;teak\nL4;frostfir;4\nL4;oak;5\n"
    (tmp_path / "manifests.csv").write_text(rows)
    command = "audit", "manifests.csv", "loads", "--model", species_model

    reports = [json.loads(line) for line in millsight(*command, "--json").stdout.splitlines()]
    assert [(each["load_id"], each["verdict"], each["log_count"]) for each in reports] == [
        ("L1", "consistent", 12),
        ("L2", "suspect", 20),
        ("L3", "inconclusive", 8),
        ("L4", "inconclusive", 0),
        ("L5", "inconclusive", 1),
    ]
    assert set(reports[1]["suspect_logs"]) <= {f"loads/l2/{n}.jpg" for n in range(10, 20)}

    (tmp_path / "loads/L1/broken.jpg").write_text("no picture")
    finished = millsight(*command, status=1)
    assert "broken.jpg" in finished.stderr
    assert "suspect" in finished.stdout
