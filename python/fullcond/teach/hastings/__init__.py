"""The Metropolis-Hastings ratio of a proposal: its terms, its derivation, and the marking of one derived by hand."""
