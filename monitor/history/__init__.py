"""Every verdict and every label, as Parquet by day. docs/history.md has the layout. Import it only when it is on."""
