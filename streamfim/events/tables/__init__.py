"""Events from the rows of a table, in any layout."""
