"""What all readers share: archives, text, names, safe pickles and limits."""
