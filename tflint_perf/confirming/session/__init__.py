"""Starts a run in the user's TensorFlow environment, follows it, and cleans up after it."""
