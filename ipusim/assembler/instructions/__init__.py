"""From an instruction's text to its words, and the rules for bundles and `rpt`."""
