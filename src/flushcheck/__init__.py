"""Checks that batched apply in PostgreSQL's logical replication is invisible."""
