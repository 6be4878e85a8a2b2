# Our answer to each notebook's question, for the report and for docs/results.md.
ensemble_fusion: >-
  Yes, by a little, as the ensemble paper found. Averaging the scores of four codebooks of 512 words
  raises micro F1 above that of one such codebook by +0.40 (+0.19 to +0.61) points on mirflickr3k,
  and by +1.71 (+1.44 to +1.97) points on Caltech-101. Against one codebook with all 2,048 words,
  the gain is only +0.07 (−0.31 to +0.45) points on mirflickr3k, and +0.94 (+0.56 to +1.32) points
  on Caltech-101. This is a partial replication, since both datasets are stand-ins for that paper's.
score_correlation: >-
  They are very alike. On the stand-in mirflickr3k, two members' scores for a concept have a
  correlation of 0.891 (0.871 to 0.910). When each member learns its words from images of its own,
  the correlation is still 0.879 (0.854 to 0.904).
collection_size: >-
  We do not see a collection's size decide which sampling wins. In the ensemble paper, Random
  codebooks win on the large collection, and Split codebooks win in macro F1 on the small one. With
  15,000 training images of the stand-in mirflickr25k-128, Random less Split is +0.08 (−0.03 to
  +0.18) points of micro F1. That difference is not seen to be larger than with 1,500 images. What
  does grow with size is the gain of four codebooks over one, which reaches +0.94 (+0.83 to +1.05)
  points.
cross_dataset: >-
  Yes, as the dictionary paper found. With 1,000 random SIFT words and 30 training images a class,
  Caltech-101 is classified only +1.61 (+1.34 to +1.88) points more accurately with its own words
  than with words from 15-Scenes. With 100 training images a class, 15-Scenes gains nothing from its
  own words over those of Caltech-101: the difference is −0.04 (−0.41 to +0.34) points. It is within
  one point at each of the nine smaller training sizes too.
class_count: >-
  Few classes are needed, as the dictionary paper found. On Caltech-101, with 30 training images a
  class, taking the words from one class instead of all changes the accuracy by −1.43 (−1.86 to
  −0.99) points. Taking them from six classes changes it by −0.61 (−0.83 to −0.39) points.
codebook_diversity: >-
  Mixing grey and colour members helps most. On the stand-in mirflickr3k, with four members of 128
  words, such a mixture beats four grey members by +2.06 (+1.49 to +2.64) points of micro F1. It
  beats four colour members by +1.09 (+0.46 to +1.71) points. At that size, the ensemble paper's own
  kind of ensemble is not seen to beat one codebook with all 512 words: the difference is −0.44
  (−0.95 to +0.07) points.
dictionary_transfer: >-
  A dictionary fails when it comes from a narrow collection, such as steel defects or ultrasound
  scans, and is used on photographs. On 3,000 images of Caltech-101, with the dictionary paper's
  recipe and five training images a class, Caltech-101's own words are more accurate than words from
  steel by +6.99 (+5.85 to +8.14) points. That is at the paper's σ, and the loss is smaller when
  each source's σ is chosen. We see no such loss in the other direction. On retinas, using their own
  words instead of Caltech-101's changes the mean class accuracy by −1.41 (−2.59 to −0.24) points.
encodings: >-
  Our best recipe reaches a mean class accuracy of 79.6 ± 1.6% on Caltech-101, with 29 training
  images a class, where the dictionary paper's recipe gets 37.4 ± 2.3%. On 15-Scenes, with 100
  training images a class, it reaches 87.8 ± 1.3%. It uses SIFT at many scales, each patch's
  position, and VLAD, which sums how the patches differ from their words. It was chosen on images
  that no split tests.
learnt_descriptors: >-
  One answer changes: words drawn at random no longer travel. We describe 3,000 images of
  Caltech-101 by the last layer of the network DINOv2-small. Each SVM trains on five images a class,
  but σ is chosen with 1,804 labelled images. Caltech-101's own 1,000 words are then more accurate
  than words from 15-Scenes and steel by +12.63 (+10.45 to +14.81) points on average. With VLAD,
  that loss is not seen. No ensemble is seen to beat one codebook that has as many words in all.
  DINOv2 may have met these images in its training.
changing_collection: >-
  New words help once the images are of another kind. After scenes have given way to steel and
  scans, a search with words learnt anew beats one with the words of the first three classes by
  +2.53 (+0.79 to +4.26) points of mean average precision. Few images give nearly as good words. On
  all the arrivals together, words from every image beat words from 16 random images by +0.56 (+0.03
  to +1.08) points. For neither gap can we say whether it exceeds one point.
instance_search: >-
  That depends on how the search scores. In a search among 375 photographs of UKBench by tf-idf,
  which only counts words, 1,024 words from steel lose +8.69 (+6.45 to +10.93) points of precision
  to the collection's own. If each keypoint also has a binary signature, they lose only +1.55 (+0.15
  to +2.95) points. The collections are small, and with signatures the search is nearly perfect.
