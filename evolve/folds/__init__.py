"""Pure folds that every view of a session shares: order, numbering, and what tool calls did."""
