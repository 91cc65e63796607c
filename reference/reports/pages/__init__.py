"""Results for people: the same tables go to the terminal and, with plots, to a self-contained page."""
