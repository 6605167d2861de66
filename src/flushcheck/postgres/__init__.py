"""Getting, building and running PostgreSQL."""
