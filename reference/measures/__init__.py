"""The hardness measures, a family a file, with the encoding and the search that they rest on."""
