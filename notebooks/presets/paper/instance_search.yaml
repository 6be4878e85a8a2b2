datasets:  # the views of an object are alike on purpose, and the notebook groups them itself
  - {folder: ukbench1000, group_near_copies: false}
  - {folder: dvd-covers, group_near_copies: false, group_column: none}
sources: [neu-steel, scenes15]
max_keypoints: 600
word_counts: [256, 1024, 4096, 16384]
n_points: 100000
n_checked: 10
n_runs: 5
