"""One module for each array library, imported when the first of its arrays arrives."""
