"""A command a file. Each imports what it needs when it runs, so that a worker stays small."""
