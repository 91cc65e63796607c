# Each monitor's figures, over all its replicas. alerts.yml builds on them.
groups:
  - name: hardness-monitor.recording
    rules:
      - record: monitor:hardness_records:increase30m
        expr: sum by (monitor) (increase(hardness_records_total[30m]))
      - record: monitor:hardness_valid_records:increase30m
        expr: sum by (monitor) (increase(hardness_records_total{decision!="invalid"}[30m]))
      - record: monitor:hardness_valid_records:increase1d
        expr: sum by (monitor) (increase(hardness_records_total{decision!="invalid"}[1d]))
      - record: monitor:hardness_reviews:increase1d
        expr: sum by (monitor) (increase(hardness_records_total{decision="review"}[1d]))
      - record: monitor:hardness_planned_reviews:increase1d
        expr: |
          monitor:hardness_valid_records:increase1d
          * avg by (monitor) (avg_over_time(hardness_planned_review_ratio[1d]))
      - record: monitor:hardness_dead_letters:increase30m
        expr: sum by (monitor) (increase(hardness_dead_letters_total[30m]))
      - record: monitor:hardness_consumer_lag_records:sum
        expr: sum by (monitor) (hardness_consumer_lag_records)
