"""What a source has made so far: its sections, its symbols, and their values."""
