site_name: prognoval
site_description: Does a clinical prediction model work for your patients and your purpose?
use_directory_urls: false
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
            force_inspection: true  # The options are added to each docstring on import.
            docstring_style: null
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Tutorial:
      - A first validation: index.md
      - Reading the report: tutorial/reading-the-report.md
  - Guides:
      - Validating a model: guides/validate.md
      - Centres, subgroups and missing values: guides/cohorts.md
      - Delayed entry: guides/delayed-entry.md
      - Multinomial, ordinal and continuous outcomes: guides/outcome-types.md
      - Applying a model: guides/models.md
      - Bundled models: guides/builtin-models.md
      - Models fitted in R: guides/r.md
      - Transportability: guides/transport.md
      - Developing and updating a model: guides/develop.md
      - Reporting a developed model: guides/model-report.md
      - Early-warning alerts: guides/alerts.md
      - Published counts: guides/counts.md
      - Verdicts: guides/verdicts.md
      - Biomarkers: guides/marker.md
      - Pooling studies: guides/pool.md
      - Planning a study: guides/plan.md
      - The honest broker: guides/broker.md
      - Nomogram and calculator: guides/publish.md
      - For a paper: guides/paper.md
      - Disclosure control: guides/privacy.md
  - Reference:
      - Input: reference/input.md
      - Databases: reference/databases.md
      - Columns: reference/columns.md
      - Formulas: reference/formulas.md
      - Model files: reference/model-files.md
      - Results: reference/results.md
      - Python: reference/python.md
      - Coming from R: reference/r.md
      - Platforms: reference/platforms.md
  - Methods:
      - Measures: methods/measures.md
      - Procedures: methods/procedures.md
      - Meta-analysis: methods/meta-analysis.md
      - Coverage and bias: methods/coverage.md
      - Speed: methods/speed.md
      - The two papers: methods/papers.md
  - Contributing: contributing.md
