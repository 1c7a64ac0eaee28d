"""Networks with real architectures and seeded weights."""
