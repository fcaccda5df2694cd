"""The evidence of a graph: walks from a query, the patterns that they follow, and shortlists."""
