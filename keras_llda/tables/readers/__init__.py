"""One reader a format. Each gives a file's column names, and its rows in chunks."""
