version: 1
name: nightly
vars: {allowed: 0%}
toolkit: {path: cann, version: "8.0", soc: Ascend310P3}
devices: [0]
backend: {name: acl, options: {malloc_policy: normal_only}}
opps:
  - {package: a, scope: toolkit, priority: 1, vendor: a, if_exists: replace}
  - {package: b, install_path: opt, priority: 2}
datasets:
  rows: {kind: tensors, inputs: {x: x.npy}, labels: labels.txt, limit: 3}
  photos: {kind: images, path: photos, preprocess: [center_crop: 1, normalize: {}]}
models:
  - path: m.onnx
    atc: {input_shape: "x:${batch},3"}
    batch: [2]
    dataset: rows
    expect_operators: {Scale: a}
    reference: {model: plain.onnx, atol: 0.01, tolerances: {y: {rtol: 0}}}
    metric: {call: "hook.py:count", returns: {count: higher}, options: {extra: 1}}
    performance: {warmup: 1, iterations: 10, seconds: 0, streams: 2}
    targets:
      top1: {min: 0.6, max_regression: "${allowed}"}
      max_abs_error: {max_regression: "${allowed}"}
      count: {max_regression: "${allowed}"}
      throughput: {max_regression: 100%}
  - path: pixels.onnx
    dataset: photos
    performance: false
    targets: {top1: {max_regression: "${allowed}"}}
  - name: generated
    path: plain.onnx
    reference: {model: plain.onnx}
    performance: false
    targets: {cosine_min: {max_regression: "${allowed}"}}
baseline: {report: report.json}
