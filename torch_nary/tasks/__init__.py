"""What a predictor can be asked. Each task is a function of a context, in a file of its own."""
