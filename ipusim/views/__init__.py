"""What the user sees: listings, reports, traces, profiles and the debugger."""
