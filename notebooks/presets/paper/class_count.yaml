datasets: [caltech101]
max_side: null
group_near_copies: false  # the papers split at random
n_words: 1000
class_counts: [1, 6, 12, 25, 50, 101]
