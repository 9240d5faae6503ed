"""Tables that are larger than memory. Only what is known of each document stays in memory."""
