"""Photos from the air: searched by their features, then verified by their edges."""
