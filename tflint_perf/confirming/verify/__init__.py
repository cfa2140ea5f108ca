"""`fix --verify`: runs a program with and without its fixes, and compares what it computes and how fast."""
