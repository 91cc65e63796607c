"""Records to points, the rows of numbers on which every measure works."""
