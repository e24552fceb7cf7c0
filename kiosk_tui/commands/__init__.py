"""Slash commands, shared by both front ends."""
