"""Tables that users write, as CSV files or workbooks."""
