"""The scripted Messages server and the sample project."""
