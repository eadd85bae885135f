"""The two ways of running translated instructions."""
