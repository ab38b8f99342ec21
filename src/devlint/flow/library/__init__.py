"""Models of the calls that the analysis cannot look into, driven by the tables in `knowledge`."""
