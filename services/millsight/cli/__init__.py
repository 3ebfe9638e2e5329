"""The millsight command: it wires services together and holds no logic of its own."""
