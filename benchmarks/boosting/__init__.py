"""Default training on tables, beside tuned LightGBM."""
