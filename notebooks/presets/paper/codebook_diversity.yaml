datasets: [mirflickr3k]  # a stand-in for imageclef2012
max_side: null
group_near_copies: false  # the papers split at random
step: 10
n_words: 128
other_sizes: [32, 512]
random_points: 62500
split_points: 250000
n_runs: 5
