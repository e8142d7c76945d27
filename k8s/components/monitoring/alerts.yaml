# docs/operations.md says what to do for each.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: pagestream
spec:
  groups:
    - name: pagestream
      rules:
        - alert: PagestreamDown
          expr: absent(pagestream_ready{namespace="pagestream"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No pod is ready.
        - alert: PagestreamStoreDown
          expr: min by (namespace, part) (pagestream_store_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A pod cannot reach the {{ $labels.part }}.
        - alert: PagestreamStorageFull
          expr: >-
            sum by (namespace)
              (increase(pagestream_call_errors_total{reason="STORAGE_FULL"}[10m])) > 0
          labels: {severity: critical}
          annotations:
            summary: Uploads are refused for want of space.
        - alert: PagestreamStalled
          expr: >-
            max by (namespace) (pagestream_runnable_pages) > 0
            unless sum by (namespace) (increase(pagestream_pages_total[10m])) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Pages are waiting, and none is being read.
        - alert: PagestreamBacklog
          expr: >-
            max by (namespace) (pagestream_runnable_pages)
              / sum by (namespace) (rate(pagestream_pages_total[15m]) > 0) > 1800
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The waiting pages will take over 30 minutes at the present rate.
        - alert: PagestreamEngineDying
          expr: increase(pagestream_engine_deaths_total[30m]) > 2.5
          labels: {severity: warning}
          annotations:
            summary: The engine of {{ $labels.pod }} keeps crashing or hanging.
        - alert: PagestreamTailsLost
          expr: >-
            sum by (namespace) (rate(pagestream_windows_total{context="rebuilt"}[30m]))
              / sum by (namespace) (rate(pagestream_windows_total{context!="fresh"}[30m])) > 0.05
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 5% of the windows that need a tail find none.
        - alert: PagestreamPagesFlagged
          expr: >-
            sum by (namespace) (increase(pagestream_pages_total{status!~"ok|blank"}[30m])) > 10
              > 0.05 * sum by (namespace) (increase(pagestream_pages_total[30m]))
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 5% of pages are truncated, looped, suspect or failed.
        - alert: PagestreamPagesUnchecked
          expr: >-
            sum by (namespace) (increase(pagestream_checks_total{outcome=~"busy|error"}[30m])) > 10
              > 0.05 * sum by (namespace) (increase(pagestream_checks_total[30m]))
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 5% of a model's pages go unchecked, for lack of cores or after an error.
        - alert: PagestreamCredentialsStale
          expr: max by (namespace, kind) (pagestream_stale_credentials) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The new {{ $labels.kind }} cannot be used, so the old ones are still in force.
