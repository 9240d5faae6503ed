"""Files in and out, their columns and their labels."""
