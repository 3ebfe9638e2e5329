"""Paula Filho and others (2014), "Forest species recognition using macroscopic images"."""
