"""Finding and mending the wrong cells of a table, from the table alone."""
