site_name: gpcd
site_description: Learning on graphs when labels or neighbours cannot be trusted
use_directory_urls: false # so that the built site opens from disk
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/reference.py]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions: [md_in_html, pymdownx.superfences, {toc: {permalink: true}}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - choosing.md
  - glossary.md
  - Tutorials: [own-graphs.md, wrong-labels.md, llm-labels.md, molecules.md, nodes.md, own-models.md, new-method.md]
  - How to:
      - file-formats.md
      - review.md
      - configuration.md
      - runs.md
      - data.md
      - sweeps.md
      - tuning.md
      - figures.md
      - explanations.md
  - Methods: [committee.md, annotators.md, gpcd-plus.md, gpcd.md, baselines.md, cgi.md]
  - Measurements: [real-labels.md, results.md, cgi-results.md, performance.md]
  - Project: [changelog.md, contributing.md, architecture.md]
