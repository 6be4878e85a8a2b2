"""The methods of both papers, and our own: arrays in, arrays out."""
