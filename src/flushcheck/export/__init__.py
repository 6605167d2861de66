"""Scenarios as tests that need only PostgreSQL: one program, written in Perl or in shell."""
