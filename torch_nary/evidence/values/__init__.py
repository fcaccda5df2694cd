"""Numbers, dates and text as inputs and as answers: rows as features, and what learns from them."""
