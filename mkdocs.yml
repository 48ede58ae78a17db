site_name: elmsign
site_dir: build/site
strict: true
# So that the site also works when it is opened from a folder.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
exclude_docs: keys.yaml
hooks: [scripts/manual.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Contents: README.md
  - Tutorial: tutorial.md
  - Guides:
      - Gate a model in CI: guides/ci.md
      - Learn your table: guides/tables.md
      - Learn your pictures: guides/pictures.md
      - Compare methods for a paper: guides/comparing.md
      - Survey a road: guides/road.md
      - Deploy a model: guides/deploying.md
      - Use a cluster: guides/cluster.md
  - How it works:
      - The idea: how/idea.md
      - Methods: how/methods.md
      - From pictures to rows: how/pictures.md
      - Finding signs: how/detection.md
      - Honest splits: how/splits.md
      - Engines: how/engines.md
      - Reading the source: how/source.md
      - Architecture: architecture.md
  - Reference:
      - Installing: reference/install.md
      - Commands: reference/commands.md
      - Keys: reference/keys.md
      - Configs and presets: reference/config.md
      - Python API: reference/api.md
      - From Python: reference/python.md
      - Built-in data: reference/data.md
      - Tables and arrays: reference/tables.md
      - Pictures: reference/pictures.md
      - Scenes and videos: reference/scenes.md
      - Runs: reference/runs.md
      - Evaluating and predicting: reference/evaluation.md
      - Comparisons and reports: reference/reports.md
      - Sweeps: reference/sweeps.md
      - Exported models: reference/export.md
      - Clusters: reference/cluster.md
      - Glossary: glossary.md
      - Changelog: changelog.md
  - Results:
      - GTSRB and BelgiumTSC: results/gtsrb.md
      - The family on GTSRB: results/family.md
      - Tables: results/tables.md
      - Splits: results/splits.md
      - Pictures: results/pictures.md
      - Detection: results/detection.md
      - Speed: results/speed.md
      - Faces: results/faces.md
      - Library: results/library.md
      - Robustness: results/robustness.md
      - Photos and export: results/photos.md
      - Cluster: results/cluster.md
