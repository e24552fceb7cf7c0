"""What a project and its user configure."""
