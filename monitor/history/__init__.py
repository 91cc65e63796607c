"""Every verdict and every label, as Parquet by day. Import it only when it is on.

docs/output-formats.md has the layout.
"""
