"""The evidence of a table: group-by counts for its cells, and their reranker."""
