"""Whether two pictures show the same thing: keypoints, an inverted file and a geometric check.

Read `keypoints`, `signatures`, `inverted_file`, `geometry` and `overlap` in that order. They are
the matcher. The other modules each put it to one use.
"""
