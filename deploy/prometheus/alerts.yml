# "critical": records go unjudged or are lost, the error target is broken, or a new version does harm.
# "warning": look within a working day.
# One cause gives one alert: a rule stays silent while ALERTS holds another that explains it.
# A description is also the first paragraph of the alert's entry in docs/runbook.md. `make docs` copies it there.
# The links lead to docs/ as Prometheus serves it with --web.user-assets.
groups:
  - name: hardness-monitor.running
    rules:
      # A deleted pod leaves no "up" series behind, so these two look for a role that was there and is gone.
      # One that fails soon after each start is up much of the time, so its failures count too.
      - alert: HardnessNoWorker
        expr: |
          group by (monitor) (last_over_time(hardness_role_info{role="worker"}[1d]) or hardness_role_up{role="worker"})
          unless on (monitor) (
            hardness_role_info{role="worker"}
            unless avg_over_time(hardness_role_up[10m]) < 0.5
            unless increase(hardness_role_failures_total[10m]) >= 5
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.monitor }} is running, or all keep failing."
          description: >-
            The monitor had a worker within the last day, and for 5 minutes has had none, or only ones that keep
            failing.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessnoworker"

      - alert: HardnessNoCurator
        expr: |
          group by (monitor) (last_over_time(hardness_role_info{role="curator"}[1d]) or hardness_role_up{role="curator"})
          unless on (monitor) (
            hardness_role_info{role="curator"}
            unless avg_over_time(hardness_role_up[10m]) < 0.5
            unless increase(hardness_role_failures_total[10m]) >= 5
          )
          unless on (monitor) ALERTS{alertname="HardnessDecisionsStalled"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The curator of {{ $labels.monitor }} is not running, or keeps failing."
          description: >-
            The monitor had a curator within the last day, and for 15 minutes has had none, or only one that keeps
            failing.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessnocurator"

      - alert: HardnessNoSnapshot
        expr: hardness_role_info{role="worker"} unless on (monitor, instance) hardness_snapshot_info
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.instance }} of {{ $labels.monitor }} has no snapshot, and scores nothing."
          description: >-
            A worker has had no snapshot for 15 minutes, and scores nothing.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessnosnapshot"

      # Lag is as last heard from the broker, so an outage shows no backlog. A curator that is down asks no broker.
      - alert: HardnessBrokerUnreachable
        expr: |
          min by (monitor) (
            hardness_broker_up unless on (monitor, instance) (
              hardness_role_up{role="curator"} == 0 unless on (monitor, instance) hardness_role_up{role="worker"}
            )
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A process of {{ $labels.monitor }} cannot reach Kafka."
          description: >-
            A process has not reached Kafka for 5 minutes.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessbrokerunreachable"

      - alert: HardnessStalled
        expr: |
          hardness_consumer_lag_records > 0 and rate(hardness_batch_duration_seconds_count[5m]) == 0
          unless on (monitor) ALERTS{alertname=~"Hardness(BrokerUnreachable|HistoryFailing|NoWorker)"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.instance }} of {{ $labels.monitor }} has a backlog and finishes nothing."
          description: >-
            A worker has a backlog, and has finished no batch for 10 minutes.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessstalled"

      - alert: HardnessLagGrowing
        expr: |
          min_over_time(monitor:hardness_consumer_lag_records:sum[5m]) > 1000
          and deriv(monitor:hardness_consumer_lag_records:sum[15m]) > 0
          unless on (monitor) ALERTS{alertname=~"Hardness(Stalled|HistoryFailing)"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} is {{ $value | humanize }} records behind, and falling further."
          description: >-
            The backlog has been over 1,000 records and rising for 15 minutes.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesslaggrowing"

      # Quiet nights and weekends are normal, so it goes by the same time last week, else yesterday, else by today.
      - alert: HardnessNoTraffic
        expr: |
          monitor:hardness_records:increase30m == 0
          and on (monitor) (
            min_over_time(monitor:hardness_records:increase30m[2h] offset 167h)
            or min_over_time(monitor:hardness_records:increase30m[2h] offset 23h)
            or max_over_time(monitor:hardness_records:increase30m[1d])
          ) >= 20
          unless on (monitor) ALERTS{alertname=~"Hardness(BrokerUnreachable|Stalled|HistoryFailing|NoWorker|NoSnapshot)"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "No records reach {{ $labels.monitor }}, at a time when they usually do."
          description: >-
            No record has come for 45 minutes, at a time when they usually do.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessnotraffic"

      # Records are mostly skipped just after a start, before the first scrape, where increase() sees no step.
      - alert: HardnessRecordsSkipped
        expr: |
          group by (monitor) (
            increase(hardness_retention_skipped_records_total[1h]) > 0
            or increase(hardness_curator_retention_skipped_records_total[1h]) > 0
            or (
              (hardness_retention_skipped_records_total > 0 or hardness_curator_retention_skipped_records_total > 0)
              and on (job, instance) time() - process_start_time_seconds < 3600
            )
          )
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records before {{ $labels.monitor }} read them."
          description: >-
            Within the last hour, a process found that Kafka had deleted records before it read them.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessrecordsskipped"

      - alert: HardnessStorageReplaced
        expr: time() - max by (monitor, what) (max_over_time(hardness_replaced_timestamp_seconds[1h])) < 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} finds `{{ $labels.what }}` made anew. What it held before is gone."
          description: >-
            Within the last hour, a topic or the history turned out to be another one than before. The label `what`
            names it.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessstoragereplaced"

      - alert: HardnessEventsLost
        expr: |
          (
            sum by (monitor) (increase(hardness_event_posts_total{result!="written"}[15m])) > 0
            or max by (monitor) (min_over_time(hardness_events_waiting[15m])) > 0
          )
          unless on (monitor) ALERTS{alertname="HardnessBrokerUnreachable"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} did not take some of the model server's events."
          description: >-
            In the last 15 minutes `/v1/events` refused a call, or events waited on disk all the time although Kafka
            answers.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesseventslost"

      - alert: HardnessDeadLetters
        expr: |
          monitor:hardness_dead_letters:increase30m / monitor:hardness_records:increase30m > 0.01
          and monitor:hardness_dead_letters:increase30m >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the input of {{ $labels.monitor }} cannot be scored."
          description: >-
            Over 1% of the last 30 minutes' input, and at least 10 messages, could not be scored.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessdeadletters"

  - name: hardness-monitor.refresh
    rules:
      # Until the first refresh has ended, its age counts from the start of the process.
      - alert: HardnessRefreshFailing
        expr: |
          group by (monitor) (
            hardness_refresh_failing == 1
            or time() - (
              hardness_refresh_success_timestamp_seconds
              or 0 * hardness_refresh_interval_seconds + on (job, instance) group_left process_start_time_seconds
            ) > 2 * hardness_refresh_interval_seconds + 2100
          )
          unless on (monitor) ALERTS{alertname=~"Hardness(StoreUnreadable|DatabaseUnwritable|HistoryFailing)"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} cannot fit a new snapshot."
          description: >-
            Refreshes have failed for 30 minutes, or none has ended for about an hour more than twice
            `reference.refresh_seconds`. The last good snapshot stays in use.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessrefreshfailing"

      - alert: HardnessCandidateHeld
        expr: max by (monitor) (hardness_refresh_held) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "New snapshots of {{ $labels.monitor }} have been held back for six hours."
          description: >-
            For 6 hours, the newest snapshot has not been activated, so new labels have no effect.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesscandidateheld"

      - alert: HardnessStoreUnreadable
        expr: sum by (monitor) (rate(hardness_snapshot_load_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A process of {{ $labels.monitor }} cannot follow the snapshot store."
          description: >-
            For 15 minutes a process has failed to read the store or to load its active snapshot. It keeps the one that
            it has.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessstoreunreadable"

      - alert: HardnessDatabaseUnwritable
        expr: sum by (monitor) (rate(hardness_database_write_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The curator of {{ $labels.monitor }} cannot store reviews and labels."
          description: >-
            The curator's writes have failed for 10 minutes, usually on a full disk.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessdatabaseunwritable"

      - alert: HardnessHistoryFailing
        expr: sum by (monitor) (increase(hardness_history_failures_total[3m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The history of {{ $labels.monitor }} cannot be written or tidied. Scoring stops once too much waits."
          description: >-
            For ten minutes, the history could not be written, or the curator could not work on it.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesshistoryfailing"

      # As for skipped records: the first pruning comes before the first scrape.
      - alert: HardnessDatabaseFull
        expr: |
          group by (monitor) (
            increase(hardness_forgotten_records_total{cause="size", kind!="audit"}[1h]) > 0
            or (
              hardness_forgotten_records_total{cause="size", kind!="audit"} > 0
              and on (job, instance) time() - process_start_time_seconds < 3600
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "The curator of {{ $labels.monitor }} forgets doubtful records or labels, for lack of room."
          description: >-
            Within the last hour, the curator forgot doubtful records or labels to stay within `state.max_records` or
            `state.max_megabytes`.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessdatabasefull"

      - alert: HardnessUnknownClass
        expr: max by (monitor) (hardness_unused_labels{reason="unknown_class"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} labels of {{ $labels.monitor }} name a class that is not known, and are not fitted."
          description: >-
            Some labels name a class that is not known, and are not fitted.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessunknownclass"

      - alert: HardnessUnreadableLabels
        expr: sum by (monitor) (increase(hardness_labels_total{outcome="invalid"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages on the labels topic of {{ $labels.monitor }} cannot be read, and are skipped."
          description: >-
            Within the last hour, the curator skipped a message on the labels topic.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessunreadablelabels"

      - alert: HardnessAmbiguousLabels
        expr: |
          max by (monitor) (
            hardness_unused_labels{reason="ambiguous"} - min_over_time(hardness_unused_labels{reason="ambiguous"}[1d])
          ) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} new labels of {{ $labels.monitor }} are not used, since several records have their id."
          description: >-
            In the last day, labels came that name only an id, and several records have that id. They are not used.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessambiguouslabels"

  - name: hardness-monitor.trust
    rules:
      # The worker has already weighed the evidence and the harm. The wait only spares people a glitch that is over at once.
      - alert: HardnessColumnFault
        expr: round(avg by (monitor, feature, kind) (hardness_column_fault_ratio), 0.001)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $own := printf "{monitor=%q, feature=%q}" $labels.monitor $labels.feature -}}
            `{{ $labels.feature }}`
            {{ if eq $labels.kind "zero" }}is 0
            {{- else if eq $labels.kind "unit" }}is on another scale
            {{- else if eq $labels.kind "offset" }}is far from its range
            {{- else if eq $labels.kind "unknown_value" }}has an unknown value
            {{- else }}is {{ $labels.kind }}{{ end }}
            in {{ $value | humanizePercentage }} of the records of {{ $labels.monitor }}
            {{- range printf "min(hardness_column_fault_start_timestamp_seconds%s)" $own | query }}
            since {{ (toTime .Value).Format "15:04 MST" }}{{ end }}
            {{- range printf "100 * avg(hardness_column_fault_extra_error_ratio%s)" $own | query }},
            adding about {{ printf "%.1f" .Value }} points of error{{ end }}.
          description: >-
            A column has changed in a way that adds errors, which is called an incident. The alert says which column,
            how, since when, in what share of records, and how much error that adds.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesscolumnfault"

      - alert: HardnessErrorAboveTarget
        expr: |
          max by (monitor) (hardness_error_target_broken or hardness_version_error_target_broken) == 1
          or max by (monitor) (hardness_realised_error_ratio{records="accepted", bound="lower"})
          > max by (monitor) (hardness_error_target_ratio)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Labels show that {{ $labels.monitor }} accepts more errors than max_error allows."
          description: >-
            Labeled audits show that the error among accepted records is above `policy.max_error`, for all traffic or
            for one version of the model. Or the latest complete outcomes do.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesserrorabovetarget"

      # An incident stays in the measured error after its end. For a week, the risk of today must then be high too.
      - alert: HardnessErrorAboveReference
        expr: |
          max by (monitor) (hardness_corrected_error_ratio{records="all", bound="lower"})
          > 1.25 * max by (monitor) (hardness_reference_error_ratio) + 0.005
          unless on (monitor) ALERTS{alertname=~"Hardness(ErrorAboveTarget|CanaryWorse)"}
          unless on (monitor) last_over_time(hardness_column_fault_ratio[1d])
          unless on (monitor) (
            last_over_time(hardness_column_fault_ratio[7d])
            and on (monitor) sum by (monitor) (increase(hardness_estimated_errors_total{records="all"}[1d]))
            < 1.5 * max by (monitor) (hardness_reference_error_ratio) * monitor:hardness_valid_records:increase1d
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Labels show that the model of {{ $labels.monitor }} errs on at least {{ $value | humanizePercentage }} of records, well above its reference."
          description: >-
            Labels show that the model errs more than it did on the reference set. The lower end of the measured error
            is over 1.25 times the reference's error, plus half a percentage point.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesserrorabovereference"

      # It ends soon after a rollback, although the result stands.
      - alert: HardnessCanaryWorse
        expr: |
          max by (monitor, model_version, baseline) (hardness_canary_verdict{verdict="worse"}) == 1
          and on (monitor, model_version) rate(hardness_version_records_total[30m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The labels show that version {{ $labels.model_version }} of {{ $labels.monitor }} is worse than {{ $labels.baseline }}."
          description: >-
            Labels show that a new version of the model is worse than the older one, and it still gets records.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesscanaryworse"

      - alert: HardnessTooFewLabels
        expr: |
          group by (monitor) (
            hardness_audit_state{state="too_few_labels"} == 1
            and on (monitor) monitor:hardness_valid_records:increase30m > 0
            or time() - hardness_review_queue_oldest_timestamp_seconds{kind="audit"} > 3 * 86400
            and hardness_review_queue_records{kind="audit"} >= 20
          )
          unless on (monitor) ALERTS{alertname=~"Hardness(LabelsUnsent|LabelStudioFailing|DatabaseUnwritable)"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Too few recent audits of {{ $labels.monitor }} are labeled to say what its error is."
          description: >-
            The model's error is not known. There is traffic, and for 30 minutes too few recent audits have been
            labeled; or at least 20 audits wait, the oldest for over three days.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesstoofewlabels"

      - alert: HardnessCertificateLost
        expr: |
          group by (monitor) (hardness_certificate_wanted == 1 and hardness_certified == 0)
          unless on (monitor) ALERTS{alertname=~"Hardness(TooFewLabels|ErrorAboveTarget)"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The snapshot of {{ $labels.monitor }} has an error target, but no certificate for it."
          description: >-
            For 30 minutes, a snapshot in use has had an error target but no certificate.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesscertificatelost"

      # Over a day, since a hard hour may take more than its share. The 20 records keep chance out of it.
      - alert: HardnessReviewRateOffPlan
        expr: |
          (
            monitor:hardness_reviews:increase1d > 2 * monitor:hardness_planned_reviews:increase1d + 20
            or monitor:hardness_reviews:increase1d < monitor:hardness_planned_reviews:increase1d / 2 - 20
            and on (monitor) sum by (monitor) (increase(hardness_records_total{decision="unreviewed"}[1d])) == 0
          ) / (monitor:hardness_valid_records:increase1d >= 2000)
          unless on (monitor) ALERTS{alertname=~"Hardness(ErrorAboveTarget|ErrorAboveReference)"}
          unless on (monitor) last_over_time(hardness_column_fault_ratio[1d])
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} reviews {{ $value | humanizePercentage }} of records, far from its plan."
          description: >-
            In a day with at least 2,000 records, over twice as many were reviewed as planned; or under half as many,
            with none left `unreviewed`.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessreviewrateoffplan"

      - alert: HardnessDecisionsStalled
        expr: |
          group by (monitor) (last_over_time(hardness_decisions_total[1d]))
          and on (monitor) sum by (monitor) (increase(hardness_records_total{decision="accept"}[5m])) >= 10
          unless on (monitor) rate(hardness_decisions_total[5m]) > 0
          unless on (monitor) ALERTS{alertname="HardnessBrokerUnreachable"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Records of {{ $labels.monitor }} are judged, and no decision reaches its application."
          description: >-
            Cases are switched on and records are being accepted, but for some minutes no decision has reached its
            topic. The application is waiting.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnessdecisionsstalled"

      - alert: HardnessCasesFallBack
        expr: |
          (sum by (monitor) (increase(hardness_decisions_total{decided_by="fallback"}[30m])) >= 10)
          / sum by (monitor) (increase(hardness_decisions_total{decided_by!="model"}[30m])) > 0.5
          unless on (monitor) ALERTS{alertname=~"Hardness(ColumnFault|LabelStudioFailing)"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cases of {{ $labels.monitor }} get the fallback, not an answer."
          description: >-
            Over half of the cases of the last 30 minutes, and at least ten, got the fallback.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesscasesfallback"

      - alert: HardnessLabelsUnsent
        expr: hardness_unsent_labels > 0 unless on (instance, monitor) hardness_broker_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} reviewers' labels of {{ $labels.monitor }} do not reach the labels topic."
          description: >-
            The broker answers, but has not taken reviewers' labels for 15 minutes.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesslabelsunsent"

      - alert: HardnessLabelStudioFailing
        expr: hardness_label_studio_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The exchange of {{ $labels.monitor }} with Label Studio fails."
          description: >-
            For 15 minutes no task has gone to Label Studio, and no annotation has come back.
          runbook_url: "{{ $externalURL }}/user/runbook.md#hardnesslabelstudiofailing"
