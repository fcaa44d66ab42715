"""Pictures of conditionals and samplers, and the numbers behind them."""
