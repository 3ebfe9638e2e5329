"""Groups of logs that look alike, so that a scaler can name each with one tap."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree

from millsight.species.arrays import FloatArray, squared_distances
from millsight.species.training.examples import Example, Job
from millsight.species.training.fitting import DefaultMethod, fit_projection
from millsight.species.training.samples import typical_size_px

GROUP_SIZE = 12


def group_examples_by_look(examples: Sequence[Example], job: Job) -> list[list[Example]]:
    recipe = DefaultMethod().recipes(typical_size_px(examples, job))[0]

    def describe(index: int) -> FloatArray:
        wood = examples[index].wood()
        return recipe.describe(recipe.cut(wood, recipe.scale(wood)))

    described = job.map_examples("Describing", describe, examples)
    kept, features = list(described), np.array(list(described.values()))
    return [[kept[row] for row in rows] for rows in group_by_look(features, recipe.blocks)]


def group_by_look(features: FloatArray, blocks: list[slice]) -> list[list[int]]:
    """Rows of (pictures, tiles, features), by Ward's clustering. A group's oddest row is last.

    Each group is large, and far from those before it, so the first few taps reach every species.
    """
    if len(features) < 2:
        return [[0]] * len(features)
    means = features.mean(axis=1)
    rows = np.arange(len(features)).repeat(features.shape[1])
    centre, projection = fit_projection(features.reshape(len(rows), -1), rows, means, blocks)
    points = (means - centre) @ projection
    groups: list[list[int]] = []
    branches: list[ClusterNode] = [to_tree(linkage(points, "ward"))]
    while branches:
        if (branch := branches.pop()).count > GROUP_SIZE:
            branches += [branch.left, branch.right]
            continue
        members = np.array(branch.pre_order())
        oddness = np.square(points[members] - np.median(points[members], axis=0)).sum(axis=1)
        groups.append(members[oddness.argsort()].tolist())

    centres = np.array([points[group].mean(axis=0) for group in groups])
    apart = np.sqrt(squared_distances(centres, centres))
    sizes, nearest = np.array([len(group) for group in groups]), np.full(len(groups), apart.max())
    ordered = []
    for _ in groups:
        chosen = (sizes * (nearest + 1e-6)).argmax()
        ordered.append(groups[chosen])
        sizes[chosen], nearest = 0, np.minimum(nearest, apart[chosen])
    return ordered
