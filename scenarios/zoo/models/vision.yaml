defaults: {tags: vision}
models:
  - path: ../../quickstart/digits.onnx
    dataset: digits
    matrix:
      precision: {fp32: must_keep_origin_dtype, fp16: force_fp16}
      batch: [1, 8]
      exclude: [{precision: fp32, batch: 8}]
    atc: {precision_mode: "${precision}"}
    targets:
      top1: {min: 90%, max_regression: 1%, against: {precision: fp32, batch: 1}}
  - {path: finder.onnx, dataset: blocks, batch: [1, 4], decode: yolov8, targets: {map: {min: 0.9}}}
  - {path: painter.onnx, dataset: painted_blocks, targets: {miou: {min: 0.95}}}
