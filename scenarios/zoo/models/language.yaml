defaults: {tags: language}
models:
  - path: critic.onnx
    dataset: reviews
    batch: 2
    atc:
      input_shape: "input_ids:2,-1;attention_mask:2,-1"
      input_format: ND
      dynamic_dims: [[8, 8], [16, 16]]
    performance: {load: {rate: 200}}
    targets:
      f1: {min: 0.85}
      loaded_p50_ms: {max: 100}
  - path: listener.onnx
    dataset: tunes
    atc: {input_shape: "audio:1,160~16000"}
    decode: {ctc: ../data/notes.json}
    targets: {wer: {max: 0}}
