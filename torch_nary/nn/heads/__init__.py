"""One scoring head per file."""
