"""One writer a format. Each takes frames whose columns and types may differ."""
