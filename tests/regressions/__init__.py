"""Stored scenarios, which every check replays before it fuzzes."""
