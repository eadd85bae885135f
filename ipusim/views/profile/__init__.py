"""Profiles: `costs` and `loops` work out where a run's cycles went, and the rest show it."""
