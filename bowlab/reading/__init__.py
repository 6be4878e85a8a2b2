"""From files to images and labelled datasets."""
