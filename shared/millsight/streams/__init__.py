"""The transports, and the runner that binds a stage to them."""
