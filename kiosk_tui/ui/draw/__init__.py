"""Turning text into lines of styled cells. Nothing here is a widget."""
