"""Makes detector models. Serving never imports it."""
