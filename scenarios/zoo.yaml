# A zoo in several files: toy models for five tasks, on the emulator. It needs the tasks extra.
#   dnmetis apply scenarios/zoo.yaml [--tag vision] [--ray auto]
include: [zoo/datasets.yaml, "zoo/models/*.yaml"]
toolkit: {path: emulated, soc: Ascend310P3, emulate_precision: true}
opps: [{package: quickstart/exact}]
defaults:
  timeout: 120
  performance: {iterations: 100, seconds: 0.1}
