datasets: [caltech101, scenes15, neu-steel, mirflickr3k]  # the last is a source only
max_images: 3000
max_side: null
group_near_copies: false  # the papers split at random
n_words: 1000
n_dictionaries: 5
n_runs: 10
