"""What a run produced: draws, summaries, diagnostics and plots."""
