"""Objects turned back into assembly."""
