"""Holds every later release to what the first one accepted, printed, declared and stored."""
