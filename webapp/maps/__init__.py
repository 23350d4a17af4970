"""A project's overhead maps, their tiles, and the assets that are drawn on them."""
