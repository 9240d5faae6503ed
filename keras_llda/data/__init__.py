"""Documents in memory or on disk, their splits and their batches."""
