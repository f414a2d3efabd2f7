# The environment in which `make test-npu` runs its checks.
version: 1
vars: {toolkit: auto}
toolkit: ${toolkit}
