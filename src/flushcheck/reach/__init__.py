"""Which of a patch's changed lines ran."""
