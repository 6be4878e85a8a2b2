datasets: [caltech101, scenes15, neu-steel]
max_images: 3000
max_side: null
group_near_copies: false  # the papers split at random
size: 224
n_words: 1000
vlad_words: 32
n_points: 25000
n_dictionaries: 5
sigmas: [7.5, 15, 30, 60, 120, 240, 480, 960]
