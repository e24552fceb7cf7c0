"""The loop, the gate and what a front end drives."""
