"""Whether an answer is right: its log density is compared with the log joint."""
