"""CSV files as spreadsheets save them."""
