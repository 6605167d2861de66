"""Timelines of messages, buffers and flushes: from real servers, and from TLC."""
