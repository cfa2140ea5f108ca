"""What the two processes of a run say to each other. Both import these definitions."""
