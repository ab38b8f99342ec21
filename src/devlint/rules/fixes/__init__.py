"""The ways of fixing that several rules share."""
