"""Run with `python3 -m unittest -q` from the top folder."""
