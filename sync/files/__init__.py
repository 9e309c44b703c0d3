"""Discovery: from the paths given to run folders, and from a file to its bytes or text."""
