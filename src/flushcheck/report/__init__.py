"""Rendering what a run found, for people and for programs."""
