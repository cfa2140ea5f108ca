"""Makes runs comparable: the same random numbers going in, and a record of what came out and how long it took."""
