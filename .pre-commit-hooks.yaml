- id: devlint
  name: devlint
  description: Report PyTorch device bugs.
  entry: devlint check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: devlint-fix
  name: devlint fix
  description: Fix PyTorch device bugs, and report those that are left.
  entry: devlint fix --apply --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
