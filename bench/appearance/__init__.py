"""Sequences whose identities are known, and the scoring of track ids against them."""
