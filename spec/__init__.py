"""The TLA+ spec of the flush rules, and the code that has TLC check it."""
