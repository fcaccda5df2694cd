"""Layouts: from rows of cells to facts."""
