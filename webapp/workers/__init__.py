"""Workers: their tokens, their leases on work, and the calls that they make."""
