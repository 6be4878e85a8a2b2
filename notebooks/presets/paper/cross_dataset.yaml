datasets: [scenes15, caltech101]
max_side: null
group_near_copies: false  # the papers split at random
n_words: 1000
n_train: [1, 5, 10, 15, 20, 25, 30, 60, 80, 100]  # Caltech-101 stops at 30
