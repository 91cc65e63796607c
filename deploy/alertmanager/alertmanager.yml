# One cause gives one page. Put your own addresses in links.tmpl, and your webhooks' in the two files named below.
templates: [links.tmpl, message.tmpl]

route:
  receiver: warning
  # Not by monitor: a broker that several of them share is one cause.
  group_by: [severity]
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity = critical]
      receiver: critical
      repeat_interval: 4h

# The rules keep most consequences from firing. These are true in themselves, and only need no page of their own.
inhibit_rules:
  - source_matchers: [alertname = HardnessBrokerUnreachable]
    target_matchers: ['alertname =~ "Hardness(NoCurator|LagGrowing|TooFewLabels|CasesFallBack|LabelsUnsent)"']
    equal: [monitor]
  - source_matchers: [alertname = HardnessNoWorker]
    target_matchers: ['alertname =~ "Hardness(NoCurator|NoSnapshot|DecisionsStalled|EventsLost|LagGrowing)"']
    equal: [monitor]
  - source_matchers: ['alertname =~ "Hardness(NoSnapshot|HistoryFailing)"']
    target_matchers: ['alertname =~ "Hardness(StoreUnreadable|RefreshFailing)"']
    equal: [monitor]
  - source_matchers: [alertname = HardnessDecisionsStalled]
    target_matchers: ['alertname =~ "Hardness(DatabaseUnwritable|CasesFallBack)"']
    equal: [monitor]

# For any chat that takes Slack's incoming webhooks.
receivers:
  - name: critical
    slack_configs:
      - &message
        api_url_file: /run/alerts/critical-url
        send_resolved: true
        title: '{{ template "hardness.title" . }}'
        title_link: '{{ template "hardness.alerts" . }}'
        fallback: '{{ template "hardness.title" . }}'
        text: '{{ template "hardness.text" . }}'
  - name: warning
    slack_configs:
      - <<: *message
        api_url_file: /run/alerts/warning-url
