"""The `keras-llda` command: argument parsing and printing."""
