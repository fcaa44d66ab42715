site_name: fullcond
strict: true
use_directory_urls: false # so that site/index.html also works without a server
hooks: [docs/hooks.py]
exclude_docs: "*.py\n__pycache__"
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would be fetched
  navigation_depth: 2

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_", "^__getitem__$"]
            heading_level: 2
            inherited_members: true
            members_order: alphabetical
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - install.md
      - tutorials.md
      - coming-from.md
      - r.md
  - Write a model:
      - language.md
      - data.md
      - differences.md
      - formulas.md
      - stan.md
  - Fit it:
      - results.md
      - findings.md
      - search.md
      - comparing.md
      - predictions.md
      - sharing.md
      - plots.md
      - plans.md
      - command-line.md
  - Learn or teach:
      - explain.md
      - exercises.md
      - assignments.md
      - student.md
      - conditionals.md
      - stepping.md
      - checking.md
      - notation.md
      - integrating.md
  - Look up:
      - api.md
      - limits.md
      - benchmarks.md
      - calibration.md
      - file-format.md
      - changes.md
  - Read or change it:
      - architecture.md
      - extending.md
      - developing.md
