"""Seeded 3D sites, photographed with exact poses. See docs/simulator.md.

The world is in metres, with x and y as in the ground frame and z up from flat ground.
"""
