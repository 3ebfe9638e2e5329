"""Train a species model on a mill's own pictures. Serving never imports this."""

from millsight.species.training.trainer import train, train_species

__all__ = ["train", "train_species"]
