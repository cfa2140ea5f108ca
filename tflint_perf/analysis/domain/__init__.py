"""The abstract values, heap, contexts and events that the interpreter computes and the rules read."""
