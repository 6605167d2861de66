"""Deliberate faults in our own series, which measure what the testbed catches."""
