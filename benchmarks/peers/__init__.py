"""Other libraries, and plain PyTorch, set to the same work as ours."""
