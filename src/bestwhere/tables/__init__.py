"""Files and dataframes to arrays."""
