"""Files for production, and the same services on loopback for the demo, benchmarks and tests."""
