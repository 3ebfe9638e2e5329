"""A random forest as flat arrays. Unlike the cascade's, its trees are deep and ragged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel

LEAF = -1


@dataclass(frozen=True)
class RandomForest:
    roots: NDArray[np.int32]
    features: NDArray[np.int32]
    """What each node tests, or LEAF."""
    values: NDArray[np.float32]
    """A node's threshold, or a leaf's vote from 0 to 1."""
    children: NDArray[np.int32]
    """(nodes, 2): where a feature up to the threshold leads, and where a greater one does."""

    def is_sound(self, feature_count: int) -> bool:
        """Whether every walk stays inside the arrays and ends at a leaf."""
        nodes = np.arange(len(self.features))
        inner, children = self.features != LEAF, self.children
        return bool(
            len(self.roots)
            and np.isin(self.roots, nodes).all()
            and ((self.features >= LEAF) & (self.features < feature_count)).all()
            and ((children > nodes[:, None]) & (children < len(nodes)))[inner].all()
            and ((self.values >= 0) & (self.values <= 1))[~inner].all()
        )

    def vote(self, descriptors: NDArray[np.float32]) -> NDArray[np.float32]:
        """The share of the trees that take each row for a log end."""
        count, length = descriptors.shape
        return self.vote_at(descriptors.ravel(), np.arange(count) * length, np.arange(length))

    def vote_at(
        self,
        blocks: NDArray[np.float32],
        starts: NDArray[np.int64],
        offsets: NDArray[np.int64],
        least_share: float = 0.0,
    ) -> NDArray[np.float32]:
        """Vote on windows in place: feature f of a window is `blocks[start + offsets[f]]`.

        Voting stops on a window that can no longer reach `least_share`.
        """
        places = np.where(self.features == LEAF, LEAF, offsets[self.features])
        return _vote(blocks, starts, self.roots, places, self.values, self.children, least_share)


@kernel
def _vote(
    blocks: NDArray[np.float32],
    starts: NDArray[np.int64],
    roots: NDArray[np.int32],
    places: NDArray[np.int64],
    values: NDArray[np.float32],
    children: NDArray[np.int32],
    least_share: float,
) -> NDArray[np.float32]:
    votes = np.zeros(len(starts), np.float32)
    for tree, root in enumerate(roots):
        hopeless = least_share * len(roots) - (len(roots) - tree)
        for window, start in enumerate(starts):
            if votes[window] >= hopeless:
                node = root
                while places[node] != LEAF:
                    node = children[node, int(blocks[start + places[node]] > values[node])]
                votes[window] += values[node]
    return votes / np.float32(len(roots))
