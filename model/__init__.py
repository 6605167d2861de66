"""The Python twin of the spec."""
