datasets:
  digits: {kind: images, path: ../quickstart/digits, color: gray, preprocess: [normalize: {}]}
  blocks:
    kind: images
    path: data/blocks
    annotations: data/instances.json
    samples: 8
    preprocess: &framed [letterbox: {size: 128, fill: 0}, normalize: {}]
  painted_blocks: {kind: images, path: data/blocks, masks: data/masks, preprocess: *framed}
  reviews: {kind: text, path: data/reviews.tsv, text: sentence, label: label, tokenizer: data/tokenizer.json}
  tunes: {kind: audio, path: data/tunes, transcripts: transcripts.txt, rate: 16000}
