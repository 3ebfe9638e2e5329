import numpy as np

from millsight.simulator.stacks import draw_stack
from millsight.vision.pictures import encode_jpeg


def save_stacks(folder, count):
    """Simulated stacks of twelve logs, with YOLO labels."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        scene = draw_stack(seed, 12, (36, 56))
        (folder / f"{seed}.jpg").write_bytes(encode_jpeg(scene.picture))
        boxes = scene.log_ends().boxes / np.tile(scene.picture.shape[1::-1], 2)
        boxes[:, :2] += boxes[:, 2:] / 2
        np.savetxt(folder / f"{seed}.txt", np.insert(boxes, 0, 0, axis=1), "%g")
    return folder
