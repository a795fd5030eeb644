"""Table files: CSV, ARFF, xlsx and Parquet."""
