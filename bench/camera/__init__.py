"""The camera farm, and what cameras.py measures with it."""
