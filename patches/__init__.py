"""Our own patch series for PostgreSQL."""
