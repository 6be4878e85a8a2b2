# Our answer to each notebook's question, for the report and for docs/results.md.
ensemble_fusion: >-
  Yes, by a little, as the ensemble paper found. Four codebooks of 512 words, with their scores
  averaged, add +0.45 (+0.38 to +0.52) points of micro F1 to one on mirflickr3k, and
  +1.56 (+1.43 to +1.70) on Caltech-101. Both datasets are stand-ins for that paper's.
score_correlation: >-
  Very alike. On the mirflickr3k stand-in, two members' scores for a concept correlate at
  0.892 (0.890 to 0.894). Giving each member its own images leaves that at 0.890 (0.885 to 0.894).
collection_size: >-
  Not that we can see. The ensemble paper has Random codebooks ahead on its large collection, and Split ones, in macro F1, on its small one.
  With 15,000 training images of the stand-in mirflickr25k-128, Random leads by +0.02 (−0.04 to +0.09) points of micro F1, and that lead is not seen to grow from 1,500.
  What grows is the gain of four codebooks over one, to +0.97 (+0.94 to +1.00).
cross_dataset: >-
  Yes, as the dictionary paper found. With 1,000 random SIFT words, Caltech-101's own lead those of
  15-Scenes by only +1.61 (+1.38 to +1.83) points of accuracy, at 30 training images a class. The other
  way, at 100, it is −0.04 (−0.34 to +0.27).
class_count: >-
  Few, as the dictionary paper found. On Caltech-101, at 30 training images a class, words from one class
  score −1.43 (−1.85 to −1.00) points of accuracy against words from all, and those from six
  −0.61 (−0.82 to −0.40).
codebook_diversity: >-
  Mixing grey and colour, above all. On the mirflickr3k stand-in, with four members of 128 words, that beats
  four grey members by +2.22 (+1.98 to +2.47) points of micro F1, and four colour ones by +1.05 (+0.90 to +1.20).
  The ensemble paper's own kind of ensemble is not seen to beat one codebook with as many words in all.
dictionary_transfer: >-
  When narrow collections, such as steel defects or ultrasound scans, supply the words for photographs. With the dictionary paper's recipe and five
  training images a class, on 3,000 images of Caltech-101, its own SIFT words lead those of steel by +7.15 (+6.32 to +7.98) points of accuracy.
  The other way we see no such loss: on retinas, own words score −1.86 (−2.33 to −1.38) points of mean class accuracy against Caltech-101's.
encodings: >-
  To a mean class accuracy of 81.1 ± 1.5% on Caltech-101, at 30 training images a class, where the dictionary
  paper's recipe gets 39.8 ± 1.0%, and to 87.3 ± 0.8% on 15-Scenes, at 100. That takes SIFT at many scales, each patch's
  position, and VLAD, which sums how patches differ from their words.
learnt_descriptors: >-
  Words drawn at random no longer travel. With the last layer of the network DINOv2-small and five training images a class, on 3,000 images
  of Caltech-101, 1,000 words of its own lead those of 15-Scenes and steel by +13.02 (+11.77 to +14.27) points of accuracy on
  average. No ensemble is seen to beat one codebook with as many words in all. DINOv2 may have met these images in training.
changing_collection: >-
  It pays once the images are of another kind. When scenes have given way to steel and scans, words learnt anew lead those from the first
  three classes by +3.17 (+2.44 to +3.90) points of mean average precision in a search. Words need few images: on all the arrivals together,
  those from every image lead those from 16 random ones by +0.26 (−0.01 to +0.53).
