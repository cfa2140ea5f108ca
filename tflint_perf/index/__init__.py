"""What each file imports and defines, and what its definitions mention, read with `ast` and cached by content."""
