"""File formats: from bytes to rows of cells, and back."""
