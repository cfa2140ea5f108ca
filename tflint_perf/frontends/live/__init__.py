"""The front ends that run inside the user's own process: `watch()` and the IPython extension."""
