"""`forward --webhook`: posts each alert to a URL, at least once and in order for each case."""
