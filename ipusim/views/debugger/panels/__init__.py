"""What is drawn at each stop: the contexts, the registers, and the source beside its code."""
