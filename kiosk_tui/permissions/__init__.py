"""Rules and shell analysis, as pure functions."""
