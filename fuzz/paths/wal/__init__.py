"""What decode and recovery share: the base writes WAL once, and both builds read it."""
