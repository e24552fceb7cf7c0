"""The Messages API: what each model accepts, and the client."""
