datasets: [mirflickr3k]  # a stand-in for imageclef2012
max_side: null
step: 10
n_words: 256
other_sizes: [64, 1024]
random_points: 125000
split_points: 500000
n_runs: 5
