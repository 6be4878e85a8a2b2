datasets:
  - caltech101
  - scenes15
  - neu-steel
  - mirflickr3k  # a source only
  - {folder: odir, max_images: null}  # a cap would leave its rare classes too small
  - busi
  - elpv
unequal: [odir, busi, elpv]
max_images: 3000
max_side: null
group_near_copies: false  # the papers split at random
n_words: 1000
n_dictionaries: 5
n_runs: 10
