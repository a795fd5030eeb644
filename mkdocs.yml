site_name: pgm_bayes
site_description: Bayesian networks and their classifiers, for Python
site_dir: build/site
# Pages keep the paths of their Markdown, so that <img> tags work in both, and the site opens from disk.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, pgm_bayes]
hooks: [docs/site/hooks.py]

theme:
  name: material
  font: false # The theme's fonts would come from another host.
  palette:
    primary: blue grey
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
extra:
  generator: false
extra_css: [site/style.css]

markdown_extensions:
  - tables
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that one link serves the repository and the site.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            extensions: [docs/site/docstrings.py]
            heading_level: 2
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/classify.md
      - tutorials/watermelon.md
      - tutorials/structure.md
      - tutorials/benchmark.md
  - Guides:
      - choosing.md
      - classifiers.md
      - words.md
      - networks.md
      - what_if.md
      - structure.md
      - studies.md
      - effects.md
      - numbers.md
      - time.md
      - pictures.md
      - explorer.md
      - files.md
      - experiments.md
      - scaling.md
      - migrating.md
  - Reference:
      - Python interface: reference.md # The hooks add a page for each of its topics.
      - commands.md
      - columns.md
      - formats.md
      - limits.md
      - algorithms.md
      - mathematics.md
      - benchmarks.md
      - terms.md
  - Notebooks: [] # The hooks list docs/notebooks.
  - Project:
      - contributing.md
      - architecture.md
      - changelog.md
      - Licence: licence.md
