"""Photos from the ground: every pose is weighed by faint cues that add up."""
