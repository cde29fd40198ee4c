site_name: lewis-env
site_description: Learning in Lewis signaling games
site_dir: build/site
use_directory_urls: false  # so that the site also opens from a folder
strict: true
hooks: [docs/site_files.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
  - toc: {toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            merge_init_into_class: true
            members_order: source
            show_labels: false
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_section_style: list

nav:
  - README.md
  - docs/getting-started.md
  - Games:
      - docs/games.md
      - docs/environments.md
      - docs/theory.md
  - Learners:
      - docs/agents.md
      - docs/rules.md
      - docs/neural.md
      - docs/trainers.md
  - Experiments:
      - docs/experiments.md
      - docs/languages.md
      - docs/sweeps.md
      - docs/schedules.md
      - docs/trained-agents.md
  - Results:
      - docs/reproduction.md
      - docs/speed.md
  - API reference:
      - docs/reference/lewis_env.md
      - docs/reference/lewis_agents.md
      - docs/reference/lewis_harness.md
  - docs/architecture.md
  - CHANGELOG.md
