"""CIPER: the trained parts that stand on the trunk. docs/training.md describes them."""
