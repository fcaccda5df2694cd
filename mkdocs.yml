site_name: torch-nary
site_description: Link prediction on n-ary knowledge bases, for PyTorch Geometric
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Quick start: index.md
  - Tutorial: tutorial.md
  - From RDF to a paper: research.md
  - Concepts: concepts.md
  - Data: data.md
  - Fitting and predicting: usage.md
  - Completing: completing.md
  - Numbers, dates and text: values.md
  - Auditing: auditing.md
  - Whole facts: classification.md
  - The report: report.md
  - Models: models.md
  - Evidence: evidence.md
  - New graphs: new-graphs.md
  - Evaluation: evaluation.md
  - Layers: layers.md
  - In a PyG project: pyg.md
  - Scaling: scaling.md
  - OGB: ogb.md
  - The first paper, rerun: papers.md
  - Benchmarks: benchmarks.md
  - Speed: speed.md
  - API reference: api.md
  - Architecture: architecture.md

validation:
  nav:
    omitted_files: warn

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight:
      use_pygments: false
  - pymdownx.superfences

extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3.2.2/es5/tex-mml-chtml.js

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/docstrings.py]
            filters: ["!^_", "^__init__$"]
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
