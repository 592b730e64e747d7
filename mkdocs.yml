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
  - By job:
      - camera.md
      - scan.md
      - spectrum.md
      - ecg.md
      - regression.md
      - question.md
  - The five verbs:
      - predict.md
      - plan.md
      - solve.md
      - recover.md
      - simulate.md
  - Reference:
      - priors.md
      - past-l1.md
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
      - api.md
  - The project:
      - benchmarks.md
      - accuracy.md
      - extending.md
      - architecture.md
