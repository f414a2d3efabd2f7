# The tools are those of .venv, so their versions are the lock file's. See CONTRIBUTING.md.
exclude: ^tests/released/v1/
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: clang-format
        name: clang-format
        entry: .venv/bin/clang-format -i
        language: system
        files: \.(cpp|h)$
      - id: imports
        name: import contract
        entry: .venv/bin/lint-imports
        language: system
        files: ^dnmetis_orch/
        pass_filenames: false
