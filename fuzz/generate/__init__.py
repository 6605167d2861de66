"""Hypothesis strategies for plans. The swarm says what is on offer, and Hypothesis draws."""
