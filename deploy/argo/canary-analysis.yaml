# Gates a step of an Argo Rollout on the monitor's comparison. docs/guides/new-versions.md shows the step that uses it.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: hardness-canary
spec:
  args:
    - name: monitor
    - name: model-version
    - name: margin  # the most extra error that a canary may have, and still pass
      value: "0.02"
    # With its namespace, since Argo's controller asks from its own: http://prometheus-operated.monitoring.svc:9090
    - name: prometheus
  metrics:
    - name: error-against-baseline
      # The query gives -1 once the canary is shown to be worse, 1 once it is shown to be within the margin, and
      # otherwise 0, also while the monitor is down. After three days of 0 the rollout pauses for a person.
      interval: 10m
      count: 432
      inconclusiveLimit: 431
      failureLimit: 0
      # A query that fails says nothing of the canary. By default the fifth, 40 seconds in, would roll it back.
      consecutiveErrorLimit: 2147483647
      consecutiveSuccessLimit: 1
      failureCondition: result[0] < 0
      successCondition: result[0] > 0
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
            -group(hardness_canary_verdict{monitor="{{args.monitor}}", model_version="{{args.model-version}}", verdict="worse"} == 1)
            or group(hardness_canary_error_difference_ratio{monitor="{{args.monitor}}", model_version="{{args.model-version}}", bound="upper"} < {{args.margin}})
            or vector(0)
