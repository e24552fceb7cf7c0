"""The window: what the model sees, and what that costs."""
