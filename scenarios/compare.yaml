# yaml-language-server: $schema=../schemas/scenario.schema.json
#
# Is the quickstart's coarse GeluV2 as accurate as the exact one, and no slower? The model is
# converted under each, and the two are timed in turns. It is not as accurate, so this exits with 1,
# and report.html shows the digits whose predictions changed.
version: 1
toolkit: emulated

opps: [{package: quickstart/fast}]
baseline:
  opps: [{package: quickstart/exact}]

datasets:
  digits:
    kind: images
    path: quickstart/digits
    color: gray
    preprocess:
      - normalize: {mean: 0, std: 1}

models:
  - name: digits
    path: quickstart/digits.onnx
    atc: {input_shape: "image:${batch},1,8,8"}
    batch: [1, 16]
    dataset: digits
    expect_operators: {GeluV2: fast}
    performance: {seconds: 0.5, max_seconds: 3}
    targets:
      top1: {max_regression: 1%}
      execute_p50_ms: {max_regression: 25%}
