site_name: hardness-monitor
site_description: A sidecar that tells a production classifier when not to trust itself
site_dir: .cache/manual

theme:
  name: material
  font: false  # or pages would load fonts from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [manual.css]

plugins:
  - search:
      # "audit_rate" finds policy.audit_rate. Underscores stay, so that a name finds only itself.
      separator: '[\s\-.,:/{}()\[\]"`=]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - concepts.md
  - Guides:
      - guides/trying-it-offline.md
      - guides/your-data.md
      - guides/how-many-labels.md
      - guides/connecting-a-model.md
      - guides/what-gets-reviewed.md
      - guides/reviewing.md
      - guides/acting-on-decisions.md
      - guides/true-error.md
      - guides/drift-and-incidents.md
      - guides/new-versions.md
      - guides/privacy-and-retention.md
      - guides/deploying.md
      - guides/access.md
      - guides/snapshots-and-backups.md
      - runbook.md
      - guides/python.md
  - Methods:
      - methods/risk.md
      - methods/measures.md
      - methods/thresholds.md
      - methods/error.md
      - methods/drift.md
      - methods/delivery.md
      - benchmarks.md
  - Reference:
      - reference/settings.md
      - reference/commands.md
      - reference/messages.md
      - reference/metrics.md
      - reference/alerts.md
      - reference/limits.md
      - output-formats.md
      - reference/stored-formats.md
  - development.md
