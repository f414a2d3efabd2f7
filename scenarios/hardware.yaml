# yaml-language-server: $schema=../schemas/scenario.schema.json
#
# A nightly job for a real NPU. Point it at your own package, models and data, then:
#   dnmetis plan  hardware.yaml                        what would be installed and converted
#   dnmetis apply hardware.yaml --emulate --no-speed   a rehearsal on any Linux machine
#   dnmetis apply hardware.yaml --var data=/srv/data   the real run
version: 1
name: nightly
vars: {data: ./data}

toolkit:
  path: auto # found through ASCEND_HOME_PATH, or in the usual places
  version: ">=8.0,<10"
  soc: Ascend310P3 # leave out to ask the device
devices: [0]

opps:
  # Unpacked, never executed. The private scope needs no root and touches nothing shared.
  - package: dist/custom_opp_*.run
    priority: 20

datasets:
  imagenet:
    kind: images
    path: ${data}/imagenet # with val_map.txt in it
    preprocess:
      - resize: {shorter: 256, interpolation: bilinear}
      - center_crop: 224
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

models:
  - name: resnet50
    path: models/resnet50.onnx
    atc: {input_shape: "input:${batch},3,224,224", input_format: NCHW}
    batch:
      - 1
      - {size: 16, targets: {throughput: {min: 2500}}}
    dataset: imagenet
    expect_operators: {GeluV2: customize} # fails if another vendor comes first
    timeout: 1800
    # Placeholders: take yours from a run that you trust.
    targets:
      top1: {min: 76%}
      execute_p50_ms: {max_regression: 5%}

# Each model is also converted under last release's package, and the two are timed in turns.
baseline:
  opps: [{package: dist/previous.run}]
