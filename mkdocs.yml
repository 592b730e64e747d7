site_name: sparsecast
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - Quick start: index.md
  - The five verbs:
      - predict.md
      - plan.md
      - solve.md
      - recover.md
      - simulate.md
  - operators.md
  - readout.md
  - faults.md
  - mri.md
  - command.md
  - files.md
  - conventions.md
  - sklearn.md
  - theory.md
  - figures.md
  - extending.md
  - benchmarks.md
  - accuracy.md
  - architecture.md
  - api.md
