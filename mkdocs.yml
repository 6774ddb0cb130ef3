site_name: milrun
site_description: Leak-free experiments in learning from bags of instances
strict: true
use_directory_urls: false
hooks: [docs/references.py]
exclude_docs: |
  /references.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start here: index.md
  - Guides:
      - The two papers: guides/papers.md
      - Molecules: guides/molecules.md
      - Slides: guides/slides.md
      - Cells: guides/cells.md
      - Python: guides/python.md
      - Answering a reviewer: guides/reviewer.md
  - Your data:
      - reference/data.md
      - reference/formats.md
      - reference/raw-data.md
      - reference/audit.md
  - Studies:
      - reference/models.md
      - reference/neural.md
      - reference/own-models.md
      - reference/configs.md
      - reference/splits.md
      - reference/statistics.md
      - reference/reports.md
      - reference/results.md
      - reference/clusters.md
  - Saved models:
      - reference/predicting.md
      - reference/heatmaps.md
      - reference/python.md
  - Measurements:
      - reference/accuracy.md
      - reference/performance.md
      - reference/distances.md
      - reference/benchmarks.md
  - The papers:
      - reference/published-figures.md
      - reference/baselines.md
      - reference/refinements.md
      - reference/groups.md
  - Look it up:
      - reference/commands.md
      - reference/config-keys.md
      - reference/python-names.md
      - reference/findings.md
      - glossary.md
      - bibliography.md
  - The project:
      - upgrading.md
      - extending.md
