"""Which step updates which nodes, and why."""
