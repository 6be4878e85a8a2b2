datasets: [mirflickr25k-128]  # a stand-in for imageclef2012
max_side: null
group_near_copies: false  # the papers split at random
step: 10
scales: [0.5, 1, 1.5, 2]
n_words: 512
n_members: 4
random_points: 250000
split_points: 1000000
training_sizes: [1500, 5000, 15000]
n_runs: 5
