"""Models exported by their makers' own packages, a module for each package."""
