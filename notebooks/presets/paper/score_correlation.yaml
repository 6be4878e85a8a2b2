datasets: [mirflickr3k, caltech101]  # stand-ins for imageclef2012 and micc-flickr101
max_side: null
group_near_copies: false  # the papers split at random
step: 10
n_words: 512
random_points: 250000
split_points: 1000000
